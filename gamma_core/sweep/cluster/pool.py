"""What the dispatcher needs of a set of workers."""

from collections.abc import Callable
from typing import Any, Protocol

from gamma_core.sweep.cluster.remote import Reply


class Pool(Protocol):
    def roll_call(self, wanted: int) -> set[str]:
        """The workers that are here. Starts and replaces workers, if there is work for `wanted`."""

    def send(self, worker: str, call: Callable[[], Any]) -> None:
        """Have an idle worker make a call."""

    def replies(self, timeout: float) -> list[tuple[str, Reply | None]]:
        """Wait for some workers to reply. None stands for a worker that has died."""

    def dismiss(self, worker: str) -> str:
        """Give up on a worker and its call, and say what became of it."""

    def awaited(self) -> str:
        """What a run with no worker is waiting for."""
