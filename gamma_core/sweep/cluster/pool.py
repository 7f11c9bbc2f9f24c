"""What the dispatcher needs of a cluster, and the two ways to reach a scheduler."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gamma_core.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Security

LOOPBACK = "127.0.0.1"  # always spelled out: left to itself, Dask probes an outside address
# Dask's web pages have no authentication and cannot be turned off, only emptied and kept local.
HTTP_ADDRESS = f"{LOOPBACK}:0"
DASK_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # the dispatcher does the retrying
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
_GREETING_SECONDS = 15


@dataclass
class Pool:
    """A scheduler whose workers someone else looks after."""

    client: "Client"

    @property
    def address(self) -> str:
        assert self.client.scheduler is not None
        return str(self.client.scheduler.address)

    def maintain(self, connected: set[str], wanted: int) -> None:
        """Start and replace workers, given the names of those connected and how many have work."""

    def awaited(self) -> str:
        """What a run with no worker is waiting for."""
        return f"a worker to join {self.address}"

    def cause_of_loss(self, name: str) -> str:
        return "its worker died or left"


@contextmanager
def own_scheduler(security: "Security", **where: Any) -> Iterator["Client"]:
    """A scheduler in this process, with no workers yet, on the given `host` or `interface`."""
    import dask
    from distributed import Client, Scheduler, SpecCluster

    options = {"protocol": "tls://", "security": security, "port": 0, "dashboard": False}
    options |= {"dashboard_address": HTTP_ADDRESS, **where}
    with dask.config.set(DASK_CONFIG):
        try:
            cluster = SpecCluster(
                scheduler={"cls": Scheduler, "options": options}, security=security
            )
        except RuntimeError as error:
            raise InputError(f"cluster: cannot listen on {where}: {error.__cause__}") from error
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def running_scheduler(address: str, patience: float) -> Iterator[Pool]:
    """Someone else's scheduler. TLS certificates come from Dask's own configuration."""
    from distributed import Client, Security, connect

    async def greet() -> None:
        # A client would wait for ever on a port that accepts and stays silent, as a dashboard does.
        async with asyncio.timeout(min(patience, _GREETING_SECONDS)):
            (await connect(address, **Security().get_connection_args("client"))).abort()

    try:
        asyncio.run(greet())
    except (OSError, TypeError) as error:  # TypeError: tls:// with no certificates
        reason = str(error) or "no answer"
        raise InputError(f"cluster: cannot reach the scheduler at {address}: {reason}") from error
    with Client(address, set_as_default=False) as client:
        yield Pool(client)
