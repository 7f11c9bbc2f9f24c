"""A scheduler in the driver, whose workers are jobs on a queue."""

import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from distributed import Client, Security

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.queues.commands import missing_command
from gamma_core.sweep.cluster.queues.jobs import Jobs
from gamma_core.sweep.cluster.scheduler import DaskPool, address_of, own_scheduler
from gamma_core.sweep.cluster.settings import ClusterSettings


class QueuePool(DaskPool):
    def __init__(self, client: Client, jobs: Jobs, thread: Executor) -> None:
        super().__init__(client)
        self._jobs, self._thread = jobs, thread
        self._maintenance: Future[None] | None = None

    def maintain(self, connected: set[str], wanted: int) -> None:
        """In another thread, so that a slow queue does not keep workers waiting for batches."""
        if self._maintenance:
            if not self._maintenance.done():
                return
            self._maintenance.result()
        self._maintenance = self._thread.submit(self._jobs.maintain, connected, wanted)

    def dismiss(self, worker: str) -> str:
        return super().dismiss(worker) + ", or its job was cancelled or ran out of time or memory"

    def awaited_workers(self) -> str:
        return self._jobs.awaited()


@contextmanager
def queue_pool(
    settings: ClusterSettings, scratch: Path, say: Callable[[str], None]
) -> Iterator[DaskPool]:
    if command := missing_command(settings.kind):
        raise InputError(f"cluster: kind is {settings.kind}, but this machine has no `{command}`")
    security = Security.temporary()
    (scratch / "tls.pem").write_text(security.tls_worker_cert)
    (scratch / "tls.key").write_text(security.tls_worker_key)
    where = (
        {"interface": settings.interface}
        if settings.interface
        else {"host": settings.host or socket.gethostname()}
    )
    with (
        own_scheduler(security, scratch, **where) as client,
        closing(Jobs(settings, address_of(client), scratch, say)) as jobs,
        ThreadPoolExecutor(1) as thread,
    ):
        yield QueuePool(client, jobs, thread)
