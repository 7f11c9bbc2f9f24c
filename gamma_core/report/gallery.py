"""A sweep's folder of figures."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from gamma_core.plot.style import save
from gamma_core.report.document import Picture


class Gallery:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.paths: list[Path] = []

    def add(self, name: str, figure: Figure, caption: str = "") -> Picture:
        """Save a figure under a name of its own, whatever users' text `name` holds."""
        stem = base = re.sub(r"[^\w-]+", "_", name)[:56].lstrip("-")
        taken = {path.stem.casefold() for path in self.paths}  # some disks ignore case
        copies = 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{base}-{copies}"
        self.paths += save(figure, self.folder, stem)
        return Picture(stem=stem, caption=caption)
