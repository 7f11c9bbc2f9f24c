"""Starting the kind of pool that a run needs."""

import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from gamma_core.sweep.cluster.local import LocalPool
from gamma_core.sweep.cluster.pool import Pool
from gamma_core.sweep.cluster.queues.record import cancel_leftover_jobs
from gamma_core.sweep.cluster.settings import ClusterSettings

# Dask takes about a second of CPU to load and start, so less work than this goes without it.
DASK_FROM_SECONDS = 100


def clear_leftovers(folder: Path, say: Callable[[str], None]) -> None:
    """Remove the jobs and keys of runs that were killed. The caller holds the lock of `folder`."""
    cancel_leftover_jobs(folder, say)
    for leftover in folder.glob(".cluster-" + "[0-9a-f]" * 16):
        shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """A private folder for this run's keys, by which workers also show that they see `folder`."""
    scratch = folder.resolve() / f".cluster-{secrets.token_hex(8)}"
    scratch.mkdir(mode=0o700)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def start_pool(
    settings: ClusterSettings,
    seconds: float,
    modules: Sequence[str],
    scratch: Path,
    say: Callable[[str], None],
) -> Iterator[Pool]:
    """The workers for about `seconds` of work. Local ones import `modules` while Dask loads."""
    if settings.address:
        from gamma_core.sweep.cluster.scheduler import running_scheduler

        with running_scheduler(settings.address, settings.patience) as pool:
            yield pool
    elif settings.on_queue:
        from gamma_core.sweep.cluster.queues.pool import queue_pool

        with queue_pool(settings, scratch, say) as pool:
            yield pool
    elif seconds < DASK_FROM_SECONDS:
        with closing(LocalPool(settings.worker_count(), modules)) as processes:
            yield processes
    else:
        with closing(LocalPool(settings.worker_count(), ["distributed", *modules])) as processes:
            from gamma_core.sweep.cluster.local_dask import local_dask_pool

            with local_dask_pool(processes, scratch) as pool:
                yield pool
