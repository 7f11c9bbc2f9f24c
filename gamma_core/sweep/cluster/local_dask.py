"""Workers on this machine that join a Dask scheduler over loopback, with TLS against other users.

Dask's LocalCluster imports everything anew in each worker, at every restart too, and cannot say
which signal killed one. So the processes are those of a `LocalPool`.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from distributed import Client, Security, Worker

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.local import LocalPool
from gamma_core.sweep.cluster.scheduler import (
    HTTP_ADDRESS,
    LOOPBACK,
    DaskPool,
    own_scheduler,
    own_settings,
)


class LocalDaskPool(DaskPool):
    def __init__(self, client: Client, processes: LocalPool, scratch: Path) -> None:
        super().__init__(client)
        self._processes, self._scratch = processes, scratch
        self._started: set[str] = set()

    def maintain(self, connected: set[str], wanted: int) -> None:
        for name, reply in self._processes.replies(0):  # only a worker that has ended replies
            if reply and reply.error:
                raise InputError(f"cluster: a local worker cannot start: {reply.error}")
            self._processes.dismiss(name)
        for name in self._processes.roll_call(wanted) - self._started:
            self._started.add(name)
            join = partial(_join, self.address, self.client.security, name, self._scratch)
            self._processes.send(name, join)

    def dismiss(self, worker: str) -> str:
        super().dismiss(worker)
        return self._processes.dismiss(self.names[worker])

    def awaited_workers(self) -> str:
        return self._processes.awaited()


@contextmanager
def local_dask_pool(processes: LocalPool, scratch: Path) -> Iterator[DaskPool]:
    with own_scheduler(Security.temporary(), scratch, host=LOOPBACK) as client:
        try:
            yield LocalDaskPool(client, processes, scratch)
        finally:
            processes.close()  # or the scheduler would wait for them to leave


def _join(scheduler: str, security: Security, name: str, scratch: Path) -> None:
    async def serve() -> None:
        async with Worker(
            scheduler,
            name=name,
            security=security,
            host=LOOPBACK,
            dashboard_address=HTTP_ADDRESS,
            nthreads=1,
            memory_limit=0,  # near a limit Dask pauses a worker, which here would be for ever
        ) as worker:
            await worker.finished()

    with own_settings(scratch):
        asyncio.run(serve())
