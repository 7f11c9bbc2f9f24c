"""A sweep's folder of figures."""

import math
import multiprocessing
import re
import sys
from multiprocessing.process import BaseProcess
from pathlib import Path

from matplotlib.figure import Figure

from gamma_core.plot.style import save
from gamma_core.report.document import Picture

_Unsaved = tuple[Figure, str]
_MOST_WAITING = 8  # figures


class Gallery:
    """Saving takes far longer than making a figure, so `helpers` forked processes share it.

    A fork is costly too, so each takes several figures.
    """

    def __init__(self, folder: Path, helpers: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.paths: list[Path] = []
        self._helpers = helpers
        self._waiting: list[_Unsaved] = []
        self._saving: dict[BaseProcess, list[_Unsaved]] = {}

    def add(self, name: str, figure: Figure, caption: str = "") -> Picture:
        """Save a figure under a name of its own, whatever users' text `name` holds."""
        stem = base = re.sub(r"[^\w-]+", "_", name)[:56].lstrip("-")
        taken = {path.stem.casefold() for path in self.paths}  # some disks ignore case
        copies = 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{base}-{copies}"
        self.paths += [self.folder / f"{stem}.{kind}" for kind in ("png", "pdf")]
        self._waiting.append((figure, stem))
        self._share_out(until_left=_MOST_WAITING if self._helpers else 0)
        return Picture(stem=stem, caption=caption)

    def wait(self) -> None:
        """Until every figure is saved."""
        self._share_out(until_left=0)
        for helper in list(self._saving):
            self._collect(helper)

    def _share_out(self, until_left: int) -> None:
        while self._waiting:
            for helper in [helper for helper in self._saving if not helper.is_alive()]:
                self._collect(helper)
            if len(self._saving) < self._helpers:
                share = math.ceil(len(self._waiting) / (self._helpers + 1))
                some, self._waiting = self._waiting[:share], self._waiting[share:]
                fork = multiprocessing.get_context("fork").Process
                helper = fork(target=self._save_quietly, args=(some,))
                helper.start()
                self._saving[helper] = some
            elif len(self._waiting) > until_left:
                self._save([self._waiting.pop()])
            else:
                return

    def _collect(self, helper: BaseProcess) -> None:
        helper.join()
        figures = self._saving.pop(helper)
        if helper.exitcode:  # so that its error, such as a full disk, is raised here
            self._save(figures)

    def _save(self, figures: list[_Unsaved]) -> None:
        for figure, stem in figures:
            save(figure, self.folder, stem)

    def _save_quietly(self, figures: list[_Unsaved]) -> None:
        try:
            self._save(figures)
        except BaseException:
            sys.exit(1)
