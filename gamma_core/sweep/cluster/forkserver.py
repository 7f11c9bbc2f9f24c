"""A process that imports the heavy modules once, and forks workers that start at once.

multiprocessing's own fork server listens on a socket in TMPDIR, which fails if that path is long
and stays behind after a kill, and each of its workers imports the main script again.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

from gamma_core.sweep.cluster.remote import ONE_THREAD, answer


class ForkServer:
    """The driver's end. The server and its workers end when it is closed, or the driver dies."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._orders, theirs = multiprocessing.Pipe()
        command = [sys.executable, "-u", "-P", "-m", __name__, str(theirs.fileno()), *modules]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        # Ctrl-C is the driver's to handle. The server and its workers inherit the mask.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with theirs:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, env=environment, pass_fds=[theirs.fileno()]
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def start(self, name: str) -> Connection:
        """Fork a worker, which answers each pickled call that is sent over the connection."""
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            self._orders.send(name)
            send_handle(self._orders, theirs.fileno(), self._process.pid)
        return ours

    def kill(self, name: str) -> int:
        """Kill a worker unless it has ended, and return its exit code."""
        self._orders.send(name)
        return self._orders.recv()

    def close(self) -> None:
        self._orders.close()
        self._process.wait()


def _serve(orders: Connection, modules: list[str]) -> None:
    """Start a worker when its name first comes, and kill it when the name comes again."""
    for module in modules:
        with suppress(Exception):  # each worker tries again, and tells the driver why it fails
            importlib.import_module(module)
    gc.freeze()  # the collector would walk every imported module, again and again
    workers = {}
    with suppress(EOFError, ConnectionError):
        while name := orders.recv():
            if name not in workers:
                with Connection(recv_handle(orders)) as calls:
                    fork = multiprocessing.get_context("fork").Process
                    workers[name] = fork(target=_work, args=(calls, orders))
                    workers[name].start()
            else:
                workers[name].kill()
                workers[name].join()
                orders.send(workers[name].exitcode)
    for worker in workers.values():  # packs appear whole or not at all, so nothing need wind down
        worker.kill()
    for worker in workers.values():
        worker.join()


def _work(calls: Connection, orders: Connection) -> None:
    # The driver learns of a death when a connection closes, so no other process may hold one.
    orders.close()
    os.set_inheritable(calls.fileno(), False)
    with suppress(EOFError, ConnectionError):
        while True:
            calls.send_bytes(answer(calls.recv_bytes()))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), sys.argv[2:])
    os._exit(0)  # the driver is waiting, and unloading the modules is slow
