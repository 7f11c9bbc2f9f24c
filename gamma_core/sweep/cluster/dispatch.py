"""Running cells in batches on a cluster whose workers come, go and die.

Each worker has one call at a time, pinned to it. So no cell reaches a worker that has not been
checked, and a worker's death has one suspect.
"""

import errno
import logging
import pickle
import queue
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.batches import Batches
from gamma_core.sweep.cluster.local import local_pool
from gamma_core.sweep.cluster.pool import Pool, running_scheduler
from gamma_core.sweep.cluster.progress import Meter
from gamma_core.sweep.cluster.queues import queue_pool
from gamma_core.sweep.cluster.remote import IDENTITY, admit, run_batch
from gamma_core.sweep.cluster.settings import ClusterSettings

if TYPE_CHECKING:
    from distributed import Future

Task = TypeVar("Task")
Result = TypeVar("Result")

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DEATHS = 3  # of workers that ran one cell alone, before the cell is blamed
_POLL_SECONDS = 0.25
_FIRST_NOTICE_SECONDS = 10


class Failure(NamedTuple):
    """Why one cell, run alone, gave no result."""

    cause: str


def run_cells(
    tasks: Sequence[Task],
    costs: Sequence[float],
    work: Callable[[list[Task]], Result],
    settings: ClusterSettings,
    on_done: Callable[[list[Task], Result | Failure], None],
    *,
    folder: Path,
    modules: Sequence[str] = (),
    together: Sequence[list[int]] = (),
) -> None:
    """Call `work(batch)` on workers and `on_done(batch, result)` here, until every task is done.

    `costs` are rough seconds. If `work` raises or kills its worker, the batch's tasks are run again
    one by one, and a task that fails alone is reported with a `Failure`. A full disk, or workers
    that will not come, raise InputError. `folder` is the results folder, whose lock the caller
    holds and which every worker must see; `modules` are imported on workers ahead of the work.
    `together` lists groups of tasks, by index, that should share a batch.
    """
    if not tasks:
        return
    costs = [max(cost, 1e-6) for cost in costs]
    with (
        Meter(len(tasks), sum(costs)) as meter,
        _scratch(folder) as scratch,
        _pool(settings, modules, scratch) as pool,
    ):
        admission = (IDENTITY, str(scratch), list(modules))
        batches = Batches(costs, together)
        _Dispatch(tasks, costs, batches, work, on_done, settings, pool, meter, admission).run()


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A private folder for this run's keys, by which workers also show that they see `folder`."""
    for leftover in folder.glob(".cluster-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory("", ".cluster-", folder, ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


@contextmanager
def _pool(settings: ClusterSettings, modules: Sequence[str], scratch: Path) -> Iterator[Pool]:
    with ExitStack() as stack:
        # Dask logs a traceback for every lost worker; the dispatcher says what matters.
        logging.disable(logging.CRITICAL)
        stack.callback(logging.disable, logging.NOTSET)
        if settings.address:
            yield stack.enter_context(running_scheduler(settings.address, settings.patience))
        elif settings.on_queue:
            yield stack.enter_context(queue_pool(settings, scratch))
        else:
            yield stack.enter_context(local_pool(settings.worker_count(), modules, scratch))


@dataclass
class _Worker:
    address: str
    name: str
    admitted: bool = False
    refusal: str | None = None
    future: "Future | None" = None
    batch: list[int] = field(default_factory=list)


@dataclass
class _Dispatch:
    tasks: Sequence[Any]
    costs: Sequence[float]
    batches: Batches
    work: Callable[[list[Any]], Any]
    on_done: Callable[[list[Any], Any], None]
    settings: ClusterSettings
    pool: Pool
    meter: Meter
    admission: tuple[dict[str, str], str, list[str]]

    def __post_init__(self) -> None:
        self.unfinished = len(self.tasks)
        self.deaths: Counter[int] = Counter()
        self.workers: dict[str, _Worker] = {}
        self.serving = 0
        self.answers: queue.SimpleQueue[tuple[_Worker, Future]] = queue.SimpleQueue()
        self.last_served = time.monotonic()
        self.next_notice = _FIRST_NOTICE_SECONDS

    def run(self) -> None:
        next_poll = 0.0
        while self.unfinished:
            if time.monotonic() >= next_poll:
                self._poll()
                # Look often while workers start; the roll call's cost grows with their number.
                pause = _POLL_SECONDS + len(self.workers) / 100 if self.serving else 0.05
                next_poll = time.monotonic() + pause
            with suppress(queue.Empty):
                self._collect(*self.answers.get(timeout=max(next_poll - time.monotonic(), 0)))

    def _poll(self) -> None:
        """Call the roll: write off the workers that left, and check those that came."""
        try:
            present = self.pool.client.scheduler_info(n_workers=-1)["workers"]
        except (OSError, KeyError):
            present = None
        if present is None or self.pool.client.status != "running":
            raise InputError("cluster: lost the scheduler; run again to resume")
        for address in self.workers.keys() - present.keys():
            self._lose(self.workers[address])
        for address in present.keys() - self.workers.keys():
            worker = self.workers[address] = _Worker(address, str(present[address]["name"]))
            self._call(worker, admit, *self.admission)
        self.pool.maintain({worker.name for worker in self.workers.values()}, self.unfinished)
        for worker in self.workers.values():
            self._feed(worker)
        self._check_patience()

    def _check_patience(self) -> None:
        if self.serving:
            self.last_served, self.next_notice = time.monotonic(), _FIRST_NOTICE_SECONDS
            return
        refusals = [worker.refusal for worker in self.workers.values()]
        waited = time.monotonic() - self.last_served
        # On someone else's scheduler a fit worker may be a moment behind the refused ones.
        if refusals and all(refusals) and waited > min(self.settings.patience, 5):
            raise InputError(f"cluster: every worker was refused: {refusals[0]}")
        if waited > self.settings.patience:
            raise InputError(
                f"cluster: `wait` ran out after {waited:.0f} s waiting for {self.pool.awaited()}"
            )
        if waited > self.next_notice:
            self.next_notice += min(self.next_notice * 2, 600)
            self.meter.say(f"waiting for {self.pool.awaited()} ({waited:.0f} s so far)")

    def _feed(self, worker: _Worker) -> None:
        if worker.admitted and worker.future is None and self.batches:
            worker.batch = self.batches.take(len(self.workers))
            call = pickle.dumps((self.work, [self.tasks[cell] for cell in worker.batch]))
            self._call(worker, run_batch, call)

    def _call(self, worker: _Worker, function: Callable[..., Any], *arguments: Any) -> None:
        future = self.pool.client.submit(function, *arguments, workers=worker.address, pure=False)
        future.add_done_callback(lambda done: self.answers.put((worker, done)))
        worker.future = future

    def _collect(self, worker: _Worker, future: "Future") -> None:
        from distributed import KilledWorker

        if future is not worker.future or future.cancelled():  # the roll call deals with it
            return
        try:
            error = future.exception(timeout=5)
            answer = None if error else future.result(timeout=5)
        except TimeoutError:  # slow, or it died holding the answer
            self.answers.put((worker, future))
            return
        if isinstance(error, KilledWorker):
            self._lose(worker)
            return
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise InputError(f"cannot store cells: {error.strerror}; make room and run again")
        cause = f"{type(error).__name__}: {error}"
        batch, worker.batch, worker.future = worker.batch, [], None
        if not worker.admitted:
            self._judge(worker, f"it cannot run gamma-core ({cause})" if error else answer)
        elif answer:
            result, seconds = answer
            self.batches.observe(batch, seconds)
            self._feed(worker)  # before the bookkeeping, so that the worker does not wait for it
            self._finish(batch, pickle.loads(result))
        elif len(batch) > 1:
            self.batches.retry_alone(batch)
        else:
            self._finish(batch, Failure(cause))
        self._feed(worker)

    def _judge(self, worker: _Worker, refusal: str | None) -> None:
        worker.admitted, worker.refusal = refusal is None, refusal
        self.serving += worker.admitted
        if refusal:
            self.meter.say(f"refused the worker at {worker.address}: {refusal}")

    def _lose(self, worker: _Worker) -> None:
        del self.workers[worker.address]
        self.serving -= worker.admitted
        if worker.future is not None:
            worker.future.cancel()
        batch, worker.batch, worker.future = worker.batch, [], None
        if not batch:
            return
        cause = self.pool.cause_of_loss(worker.name)
        if len(batch) == 1:
            self.deaths[batch[0]] += 1
        if self.deaths[batch[0]] < _DEATHS:
            self.meter.say(f"retrying a batch of {len(batch)}: {cause}")
            self.batches.retry_alone(batch)
        else:
            self._finish(batch, Failure(f"{cause} ({_DEATHS} tries)"))

    def _finish(self, batch: list[int], outcome: Any) -> None:
        self.unfinished -= len(batch)
        self.on_done([self.tasks[cell] for cell in batch], outcome)
        self.meter.advance(len(batch), sum(self.costs[cell] for cell in batch), self.serving)
