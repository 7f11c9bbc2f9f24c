"""A sweep's folder of figures."""

import multiprocessing
import re
import sys
from collections import deque
from multiprocessing.process import BaseProcess
from pathlib import Path

from matplotlib.figure import Figure

from gamma_core.plot.style import save
from gamma_core.report.document import Picture


class Gallery:
    """Saving takes far longer than making a figure, so `helpers` forked processes may do it."""

    def __init__(self, folder: Path, helpers: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.paths: list[Path] = []
        self._helpers = helpers
        self._saving: deque[tuple[BaseProcess, Figure, str]] = deque()

    def add(self, name: str, figure: Figure, caption: str = "") -> Picture:
        """Save a figure under a name of its own, whatever users' text `name` holds."""
        stem = base = re.sub(r"[^\w-]+", "_", name)[:56].lstrip("-")
        taken = {path.stem.casefold() for path in self.paths}  # some disks ignore case
        copies = 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{base}-{copies}"
        self.paths += [self.folder / f"{stem}.{kind}" for kind in ("png", "pdf")]
        if self._helpers:
            self.wait(until_left=self._helpers - 1)
            fork = multiprocessing.get_context("fork").Process
            helper = fork(target=_save_quietly, args=(figure, self.folder, stem))
            helper.start()
            self._saving.append((helper, figure, stem))
        else:
            save(figure, self.folder, stem)
        return Picture(stem=stem, caption=caption)

    def wait(self, until_left: int = 0) -> None:
        while len(self._saving) > until_left:
            helper, figure, stem = self._saving.popleft()
            helper.join()
            if helper.exitcode:  # so that its error, such as a full disk, is raised here
                save(figure, self.folder, stem)


def _save_quietly(figure: Figure, folder: Path, stem: str) -> None:
    try:
        save(figure, folder, stem)
    except BaseException:
        sys.exit(1)
