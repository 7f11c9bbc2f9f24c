"""Progress on stderr: a bar on a terminal, and an occasional line in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LOG_SECONDS = 30


class Meter:
    """Counts cells, and reckons the time left from their costs."""

    def __init__(self, cells: int, cost: float) -> None:
        self._cells, self._cost = cells, cost
        self._cells_done, self._cost_done = 0, 0.0
        self._logged = time.monotonic()
        self._first: tuple[float, float] | None = None  # time and cost done after the warm-up
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            disable=not self._console.is_terminal,
            refresh_per_second=4,
        )
        self._row = self._bar.add_task(f"0/{cells} cells, starting workers", total=cost)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, cells: int, cost: float, workers: int) -> None:
        self._cells_done += cells
        self._cost_done += cost
        now = time.monotonic()
        first_time, first_cost = self._first = self._first or (now, self._cost_done)
        text = f"{self._cells_done}/{self._cells} cells, {workers} worker{'s' * (workers != 1)}"
        if self._cost_done > first_cost:
            pace = (now - first_time) / (self._cost_done - first_cost)
            text += f", {timedelta(seconds=round(pace * (self._cost - self._cost_done)))} left"
        self._bar.update(self._row, completed=self._cost_done, description=text)
        if not self._console.is_terminal and now - self._logged > _LOG_SECONDS:
            self._logged = now
            self.say(text)

    def say(self, text: str) -> None:
        self._console.print(text)
