"""Running cells in batches on a cluster whose workers come, go and die.

Each worker has one call at a time, pinned to it. So no cell reaches a worker that has not been
checked, and a worker's death has one suspect. Dask's `as_completed` gives neither: its scheduler
picks the worker, and charges a death to every task that waited there.
"""

import errno
import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.batches import Batches
from gamma_core.sweep.cluster.pool import Pool
from gamma_core.sweep.cluster.progress import Meter
from gamma_core.sweep.cluster.remote import IDENTITY, Reply, admit
from gamma_core.sweep.cluster.settings import ClusterSettings
from gamma_core.sweep.cluster.start import clear_leftovers, scratch_folder, start_pool

Task = TypeVar("Task")
Result = TypeVar("Result")

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DEATHS = 3  # of workers that ran one cell alone, before the cell is blamed
_ROLL_CALL_SECONDS = 0.25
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
    first: Collection[int] = (),
) -> None:
    """Call `work(batch)` on workers and `on_done(batch, result)` here, until every task is done.

    `costs` are rough seconds. If `work` raises or kills its worker, the batch's tasks are run again
    one by one, and a task that fails alone is reported with a `Failure`. A full disk, or workers
    that will not come, raise InputError. `folder` is the results folder, whose lock the caller
    holds and which every worker must see; `modules` are imported on workers ahead of the work.
    `together` lists groups of tasks, by index, that should share a batch, and `first` the tasks
    that the first batches should start with.
    """
    if not tasks:
        return
    costs = [max(cost, 1e-6) for cost in costs]
    meter = Meter(len(tasks), sum(costs))
    clear_leftovers(folder, meter.say)
    with (
        meter,
        scratch_folder(folder) as scratch,
        start_pool(settings, sum(costs), modules, scratch, meter.say) as pool,
    ):
        admission = partial(admit, IDENTITY, str(scratch), list(modules))
        batches = Batches(costs, together, first)
        _Dispatcher(tasks, costs, batches, work, on_done, settings, pool, meter, admission).run()


@dataclass
class _Dispatcher:
    tasks: Sequence[Any]
    costs: Sequence[float]
    batches: Batches
    work: Callable[[list[Any]], Any]
    on_done: Callable[[list[Any], Any], None]
    settings: ClusterSettings
    pool: Pool
    meter: Meter
    admission: Callable[[], str | None]

    def __post_init__(self) -> None:
        self.unfinished = len(self.tasks)
        self.deaths: Counter[int] = Counter()
        self.present: set[str] = set()
        self.refused: dict[str, str] = {}  # with the reason
        self.serving: dict[str, list[int]] = {}  # with its batch, which is empty if it is idle
        self.last_served = time.monotonic()
        self.next_notice = _FIRST_NOTICE_SECONDS

    def run(self) -> None:
        while self.unfinished:
            self._call_roll()
            # Look often while workers start; the roll call's cost grows with their number.
            pause = _ROLL_CALL_SECONDS + len(self.present) / 100 if self.serving else 0.05
            deadline = time.monotonic() + pause
            while self.unfinished and (left := deadline - time.monotonic()) > 0:
                for worker, reply in self.pool.replies(left):
                    self._collect(worker, reply)

    def _call_roll(self) -> None:
        """Write off the workers that left, and check those that came."""
        present = self.pool.roll_call(self.unfinished)
        for worker in self.present - present:
            self._lose(worker)
        for worker in present - self.present:
            self.pool.send(worker, self.admission)
        self.present = present
        for worker in self.serving:
            self._feed(worker)
        self._check_patience()

    def _check_patience(self) -> None:
        if self.serving:
            self.last_served, self.next_notice = time.monotonic(), _FIRST_NOTICE_SECONDS
            return
        waited, patience = time.monotonic() - self.last_served, self.settings.patience
        # On someone else's scheduler a fit worker may be a moment behind the refused ones.
        if self.refused and self.refused.keys() == self.present and waited > min(patience, 5):
            raise InputError(f"cluster: every worker was refused: {min(self.refused.values())}")
        awaited = self.pool.awaited()
        if waited > patience:
            raise InputError(f"cluster: `wait` ran out after {waited:.0f} s waiting for {awaited}")
        if waited > self.next_notice:
            self.next_notice += min(self.next_notice * 2, 600)
            self.meter.say(f"waiting for {awaited} ({waited:.0f} s so far)")

    def _feed(self, worker: str) -> None:
        if self.batches and not self.serving[worker]:
            batch = self.serving[worker] = self.batches.take(len(self.present))
            self.pool.send(worker, partial(self.work, [self.tasks[cell] for cell in batch]))

    def _collect(self, worker: str, reply: Reply | None) -> None:
        if reply is None:
            self._lose(worker)
        elif reply.errno in _DISK_FULL:
            cause = os.strerror(reply.errno)
            raise InputError(f"cannot store cells: {cause}; make room and run again")
        elif worker in self.serving:
            self._take_result(worker, reply)
        elif refusal := reply.value or (reply.error and f"it cannot run the work ({reply.error})"):
            self.refused[worker] = refusal
            self.meter.say(f"refused the worker at {worker}: {refusal}")
        else:
            self.serving[worker] = []
            self._feed(worker)

    def _take_result(self, worker: str, reply: Reply) -> None:
        batch, self.serving[worker] = self.serving[worker], []
        if not reply.error:
            self.batches.observe(batch, reply.seconds)
            self._feed(worker)  # before the bookkeeping, so that the worker does not wait for it
            self._finish(batch, reply.value)
        elif len(batch) > 1:
            self.batches.retry_alone(batch)
        else:
            self._finish(batch, Failure(reply.error))
        self._feed(worker)

    def _lose(self, worker: str) -> None:
        self.present.remove(worker)
        self.refused.pop(worker, None)
        batch, cause = self.serving.pop(worker, []), self.pool.dismiss(worker)
        if not batch:
            return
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
        cost = sum(self.costs[cell] for cell in batch)
        self.meter.advance(len(batch), cost, len(self.serving))
