"""Workers behind a Dask scheduler, which is either the run's own or someone else's."""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, KilledWorker, Scheduler, Security, SpecCluster, connect

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.remote import Reply, answer

LOOPBACK = "127.0.0.1"  # always spelled out: left to itself, Dask probes an outside address
# Dask's web pages have no authentication and cannot be turned off, only emptied and kept local.
HTTP_ADDRESS = f"{LOOPBACK}:0"
_DASK_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # the dispatcher does the retrying
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
_GREETING_SECONDS = 15


class DaskPool:
    """A `Pool` of a scheduler's workers. Subclasses also start them."""

    def __init__(self, client: Client) -> None:
        self.client, self.address = client, address_of(client)
        self.names: dict[str, str] = {}  # by address, of every worker ever seen
        self._calls: dict[str, futures.Future[Reply | None]] = {}

    def roll_call(self, wanted: int) -> set[str]:
        present = self._present()
        self.names |= {worker: str(about["name"]) for worker, about in present.items()}
        self.maintain({self.names[worker] for worker in present}, wanted)
        return set(present)

    def maintain(self, connected: set[str], wanted: int) -> None:
        """Start and replace workers, given the names of those connected."""

    def send(self, worker: str, call: Callable[[], Any]) -> None:
        exchange = self._exchange(worker, pickle.dumps(call))
        loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
        self._calls[worker] = asyncio.run_coroutine_threadsafe(exchange, loop)

    def replies(self, timeout: float) -> list[tuple[str, Reply | None]]:
        if not self._calls:
            time.sleep(timeout)
        futures.wait(self._calls.values(), timeout, futures.FIRST_COMPLETED)
        ready = [worker for worker, call in self._calls.items() if call.done()]
        return [(worker, self._calls.pop(worker).result()) for worker in ready]

    def dismiss(self, worker: str) -> str:
        if call := self._calls.pop(worker, None):
            call.cancel()
        return "its worker died or was cut off"

    def awaited(self) -> str:
        if self._calls:
            return f"an answer from {min(self._calls)}, which the scheduler must be able to reach"
        return self.awaited_workers()

    def awaited_workers(self) -> str:
        return f"a worker to join {self.address}"

    def _present(self) -> dict[str, Any]:
        # `scheduler_info` would answer from a cache, which in some versions lists five workers.
        if self.client.status == "running" and (scheduler := self.client.scheduler):
            with suppress(OSError):
                return self.client.sync(scheduler.identity, n_workers=-1)["workers"]
        raise InputError("cluster: lost the scheduler; run again to resume")

    async def _exchange(self, worker: str, call: bytes) -> Reply | None:
        try:
            return pickle.loads(await self.client.submit(answer, call, workers=worker, pure=False))
        except (KilledWorker, futures.CancelledError, OSError):
            return None
        except Exception as error:  # as from a worker without gamma-core
            return Reply.of(error)


def address_of(client: Client) -> str:
    assert client.scheduler is not None
    return str(client.scheduler.address)


@contextmanager
def own_settings(scratch: Path) -> Iterator[None]:
    """Dask's settings, in a process that holds the run's own scheduler or one of its workers."""
    with _silence(), dask.config.set(_DASK_CONFIG, temporary_directory=str(scratch)):
        yield


@contextmanager
def own_scheduler(security: Security, scratch: Path, **where: Any) -> Iterator[Client]:
    """A scheduler in this process, with no workers yet, on the given `host` or `interface`."""
    options = {"protocol": "tls://", "security": security, "port": 0, "dashboard": False}
    options |= {"dashboard_address": HTTP_ADDRESS, **where}
    with own_settings(scratch):
        try:
            cluster = SpecCluster(
                scheduler={"cls": Scheduler, "options": options}, security=security
            )
        except RuntimeError as error:
            raise InputError(f"cluster: cannot listen on {where}: {error.__cause__}") from error
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def running_scheduler(address: str, patience: float) -> Iterator[DaskPool]:
    """Someone else's scheduler. TLS certificates come from Dask's own configuration."""

    async def greet() -> None:
        # A client would wait for ever on a port that accepts and stays silent, as a dashboard does.
        async with asyncio.timeout(min(patience, _GREETING_SECONDS)):
            (await connect(address, **Security().get_connection_args("client"))).abort()

    try:
        asyncio.run(greet())
    except (OSError, TypeError) as error:  # TypeError: tls:// with no certificates
        reason = str(error) or "no answer"
        raise InputError(f"cluster: cannot reach the scheduler at {address}: {reason}") from error
    with _silence(), Client(address, set_as_default=False) as client:
        yield DaskPool(client)


@contextmanager
def _silence() -> Iterator[None]:
    """Dask logs a traceback for every lost worker; the dispatcher says what matters."""
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
