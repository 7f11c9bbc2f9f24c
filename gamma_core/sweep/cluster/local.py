"""Workers on this machine, called through private pipes."""

import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.forkserver import ForkServer
from gamma_core.sweep.cluster.remote import Reply


class LocalPool:
    """A `Pool` of up to `size` forked workers, which have `modules` imported."""

    def __init__(self, size: int, modules: Sequence[str]) -> None:
        self._size, self._started = size, 0
        self._server = ForkServer(modules)
        self._pipes: dict[str, Connection] = {}

    def roll_call(self, wanted: int) -> set[str]:
        while len(self._pipes) < min(self._size, wanted):
            name, self._started = f"worker-{self._started}", self._started + 1
            with _server_needed():
                self._pipes[name] = self._server.start(name)
        return set(self._pipes)

    def send(self, worker: str, call: Callable[[], Any]) -> None:
        with suppress(ConnectionError):  # `replies` reports the death
            self._pipes[worker].send_bytes(pickle.dumps(call))

    def replies(self, timeout: float) -> list[tuple[str, Reply | None]]:
        ready = wait(self._pipes.values(), timeout)
        return [(worker, _read(pipe)) for worker, pipe in self._pipes.items() if pipe in ready]

    def dismiss(self, worker: str) -> str:
        with _server_needed():
            code = self._server.kill(worker)
        if pipe := self._pipes.pop(worker, None):
            pipe.close()
        if code == -signal.SIGKILL:
            return "its worker was killed by SIGKILL, perhaps for want of memory"
        if code < 0:
            return f"its worker was killed by {signal.Signals(-code).name}"
        return f"its worker died with exit status {code}"

    def awaited(self) -> str:
        return "the local workers to start"

    def close(self) -> None:
        self._server.close()
        for pipe in self._pipes.values():
            pipe.close()


def _read(pipe: Connection) -> Reply | None:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        return None


@contextmanager
def _server_needed() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise InputError(
            "cluster: the process that starts local workers has died; run again to resume"
        ) from None
