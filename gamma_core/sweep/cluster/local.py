"""Workers on this machine, over loopback, with TLS to keep the machine's other users out.

They are forked from a server that imports the heavy modules once, while the driver imports Dask,
so they start and restart at once. Dask's nannies would import everything in each, afterwards.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import connection, forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path

import dask
from distributed import Client, Security, Worker

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.pool import DASK_CONFIG, HTTP_ADDRESS, LOOPBACK, Pool, own_scheduler
from gamma_core.sweep.cluster.remote import ONE_THREAD

_FALSE_STARTS = 3


class LocalPool(Pool):
    def __init__(self, client: Client, size: int, scratch: Path) -> None:
        super().__init__(client)
        self.size, self.scratch = size, scratch
        self.processes: dict[str, BaseProcess] = {}

    def maintain(self, connected: set[str], wanted: int) -> None:
        seen = set(self.names.values())
        alive = {name for name, process in self.processes.items() if process.is_alive()}
        false_starts = self.processes.keys() - alive - seen
        if len(false_starts) > len(seen) + _FALSE_STARTS * self.size:
            raise InputError("cluster: local workers end as soon as they start; see above for why")
        for _ in range(min(self.size, wanted) - len(alive)):
            name = f"worker-{len(self.processes)}"
            process = multiprocessing.get_context("forkserver").Process(
                target=_serve,
                args=(self.address, self.client.security, name, self.scratch),
                daemon=True,
            )
            process.start()
            self.processes[name] = process

    def awaited(self) -> str:
        return "the local workers to start"

    def dismiss(self, worker: str) -> str:
        super().dismiss(worker)
        process = self.processes[self.names[worker]]
        process.kill()  # in case it only stopped answering
        process.join()
        code = process.exitcode or 0
        if code == -signal.SIGKILL:
            return "its worker was killed by SIGKILL, perhaps for want of memory"
        if code < 0:
            return f"its worker was killed by {signal.Signals(-code).name}"
        return f"its worker died with exit status {code}"


@contextmanager
def local_pool(size: int, modules: Sequence[str], scratch: Path) -> Iterator[Pool]:
    _start_fork_server(modules)
    with own_scheduler(Security.temporary(), host=LOOPBACK) as client:
        pool = LocalPool(client, size, scratch)
        try:
            yield pool
        finally:  # packs appear whole or not at all, so there is nothing to wind down
            for process in pool.processes.values():
                process.kill()
            for process in pool.processes.values():
                process.join()


def _start_fork_server(modules: Sequence[str]) -> None:
    environment = os.environ.copy()
    os.environ.update(ONE_THREAD)
    # Ctrl-C is the driver's to handle. The server and its workers inherit this.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        multiprocessing.set_forkserver_preload([__name__, "distributed", *modules])
        forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, interrupt)
        os.environ.clear()
        os.environ.update(environment)


def _serve(scheduler: str, security: Security, name: str, scratch: Path) -> None:
    async def serve() -> None:
        async with Worker(
            scheduler,
            name=name,
            security=security,
            host=LOOPBACK,
            dashboard_address=HTTP_ADDRESS,
            local_directory=str(scratch),
            nthreads=1,
            memory_limit=0,  # near a limit Dask pauses a worker, which here would be for ever
        ) as worker:
            await worker.finished()

    threading.Thread(target=_exit_with_driver, daemon=True).start()
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set(DASK_CONFIG)
    gc.freeze()  # the collector would walk every imported module, again and again
    asyncio.run(serve())


def _exit_with_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver is not None
    connection.wait([driver.sentinel])
    os._exit(1)
