"""A process that imports the heavy modules once, and forks a run's steps and local workers.

multiprocessing's own fork server listens on a socket in TMPDIR, which fails if that path is long
and stays behind after a kill, and each of its workers imports the main script again.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from gamma_core.sweep.cluster.remote import ONE_THREAD, answer

# Or glibc would hand each cell's arrays back to the system, and fault them in for the next one.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_inherited: list[Connection] = []  # in a forked process: its own line to the same server


class _Fork(NamedTuple):
    """An order for a process that is like the one that ordered it."""

    name: str
    modules: Sequence[str]
    cwd: Path
    umask: int


class ForkServer:
    """One process's line to the server. All that it started ends when the line closes, or it dies.

    Each process that it starts has `modules` imported. An entry "module:function" is called too.
    """

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self._modules, self._process, self._lock = modules, None, threading.Lock()
        self._has_started = False
        if _inherited:
            self._orders = _inherited.pop()
        else:
            self._orders, theirs = multiprocessing.Pipe()
            with theirs:
                self._process = _spawn(theirs)
        self.expect(modules)

    def expect(self, modules: Sequence[str]) -> None:
        """Have these imported while the server is idle."""
        with self._lock:
            self._orders.send(list(modules))

    def start(self, name: str, modules: Sequence[str] = ()) -> Connection:
        """Fork a process, which answers each pickled call that is sent over the connection."""
        ours, theirs = multiprocessing.Pipe()
        with theirs, self._lock:
            self._has_started = True
            os.umask(umask := os.umask(0o077))
            self._orders.send(_Fork(name, [*self._modules, *modules], Path.cwd(), umask)._asdict())
            send_handle(self._orders, theirs.fileno(), 0)
        return ours

    def kill(self, name: str) -> int:
        """Kill a process unless it has ended, and return its exit code."""
        with self._lock:
            self._orders.send(name)
            return self._orders.recv()

    def close(self) -> None:
        self._orders.close()
        if self._process:
            if not self._has_started:  # so its imports need not be waited for
                self._process.kill()
            self._process.wait()


def _spawn(orders: Connection) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-u", "-P", "-c", f"import {__name__} as me; me._serve()"]
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    environment = _KEEP_FREED_MEMORY | os.environ | ONE_THREAD | path
    # Ctrl-C is the driver's to handle. The server and all that it forks inherit the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return subprocess.Popen(
            [*command, str(orders.fileno())],
            stdin=subprocess.DEVNULL,
            env=environment,
            pass_fds=[orders.fileno()],
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class _Server:
    def __init__(self, driver: Connection) -> None:
        self.driver = driver
        self.clients: dict[Connection, dict[str, BaseProcess]] = {driver: {}}
        self.expected: list[str] = []
        self.loaded: set[str] = set()

    def run(self) -> None:
        while self.driver in self.clients:
            ready = wait(self.clients, 0 if self.expected else None)
            for client in [client for client in self.clients if client in ready]:
                try:
                    self._obey(client)
                except (EOFError, ConnectionError):
                    self._drop(client)
            if not ready:
                self._load(self.expected.pop(0))
        for client in list(self.clients):
            self._drop(client)

    def _obey(self, client: Connection) -> None:
        order = client.recv()
        if isinstance(order, list):
            self.expected += order
        elif isinstance(order, str):
            client.send(_end(self.clients[client].pop(order)))
        else:
            with Connection(recv_handle(client)) as calls:
                self._fork(client, _Fork(**order), calls)

    def _fork(self, client: Connection, order: _Fork, calls: Connection) -> None:
        for module in order.modules:
            self._load(module)
        gc.freeze()  # the collector would walk every imported module, again and again
        ours, theirs = multiprocessing.Pipe()
        self.clients[ours] = {}
        with theirs:
            fork = multiprocessing.get_context("fork").Process
            process = fork(target=self._work, args=(order, calls, theirs))
            process.start()
        self.clients[client][order.name] = process

    def _work(self, order: _Fork, calls: Connection, line: Connection) -> None:
        # A death shows as a connection that closes, so no other process may hold one.
        for client in self.clients:
            client.close()
        os.set_inheritable(calls.fileno(), False)
        os.chdir(order.cwd)
        os.umask(order.umask)
        _inherited.append(line)
        gc.set_threshold(50_000)  # figures and plans are many small objects that last
        gc.enable()
        with suppress(EOFError, ConnectionError):
            while True:
                calls.send_bytes(answer(calls.recv_bytes()))

    def _load(self, name: str) -> None:
        if name not in self.loaded:
            self.loaded.add(name)
            with suppress(Exception):  # whoever needs it tries again, and says why it fails
                found = resolve_name(name)
                if ":" in name:
                    found()

    def _drop(self, client: Connection) -> None:
        """Files appear whole or not at all, so nothing need wind down."""
        client.close()
        for process in self.clients.pop(client).values():
            _end(process)


def _end(process: BaseProcess) -> int | None:
    process.kill()
    process.join()
    return process.exitcode


def _serve() -> None:
    gc.disable()  # it only imports, which makes no garbage
    _Server(Connection(int(sys.argv[1]))).run()
    os._exit(0)  # the driver is waiting, and unloading the modules is slow
