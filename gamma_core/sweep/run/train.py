"""Train and measure every missing cell of a run, on one cluster."""

import itertools
from functools import partial

from gamma_core.fingerprint import fingerprint
from gamma_core.sweep.estimators import sites_of
from gamma_core.sweep.plan import costs
from gamma_core.sweep.plan.bundles import plan_bundles
from gamma_core.sweep.plan.cells import PlannedCell, Task, plan_of, tasks_for
from gamma_core.sweep.plan.inputs import Summary
from gamma_core.sweep.run.messages import Tally
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.index import read_index, write_index
from gamma_core.sweep.store.packs import CellCache

_WORKERS_IMPORT = ("gamma_core.sweep.run.worker", "gamma_core.storage", "gamma_core.metrics")
BATCHES_PER_MERGE = 500  # each batch is a file, and HPC quotas count files


def train(run: Run, cpus: int) -> Tally:
    """`cpus` is the number of local workers, unless the config gives one."""
    folder = run.folder
    summaries = {id: s for sweep in run.entries for id, s in run.summaries(sweep).items()}
    cells = _plan(run, summaries)
    cache = CellCache(folder.cells)
    no_data = {c.model_key: cause for c in cells if (cause := summaries[c.dataset_id].failure)}
    if no_data:
        folder.write_failures(folder.read_failures() | no_data)
    if tasks := tasks_for((cell for cell in cells if cell.model_key not in no_data), cache):
        _dispatch(run, tasks, summaries, cache, cpus)
    cache.compact()
    failed = {task.key for task in tasks_for(cells, cache)}
    trained = {task.key for task in tasks if not task.stored} - failed
    reused = {cell.model_key for cell in cells} - trained - failed
    return Tally(len(trained), len(reused), len(failed))


def _plan(run: Run, summaries: dict[str, Summary]) -> list[PlannedCell]:
    """List the cells, and put them on record so that `status` and `prune` know of them."""
    index = read_index(run.folder)
    every_cell = []
    for sweep, entry in run.entries.items():
        cells = run.cells(sweep, summaries)
        index[sweep] = entry._replace(plan=plan_of(cells, run.dataset_ids(sweep)).save(run.folder))
        every_cell += cells
    write_index(run.folder, index)
    return every_cell


def _dispatch(
    run: Run, tasks: list[Task], summaries: dict[str, Summary], cache: CellCache, cpus: int
) -> None:
    from gamma_core.sweep.cluster.dispatch import Failure, run_cells
    from gamma_core.sweep.run.worker import work

    settings = run.config.cluster
    if settings.kind == "local" and not settings.workers:
        settings = settings.model_copy(update={"workers": cpus})
    data = [summaries[task.cells[0].dataset_id] for task in tasks]
    seconds = list(map(costs.seconds, tasks, data))
    bundles = plan_bundles(tasks, data, seconds, settings.worker_count())
    bundle_of = {index: number for number, bundle in enumerate(bundles) for index in bundle}
    tasks = [task._replace(bundle=bundle_of.get(index)) for index, task in enumerate(tasks)]
    sites = [site for model in {task.cells[0].model for task in tasks} for site in sites_of(model)]
    reached = {name for site in sites for name in fingerprint(site).modules}
    modules = [*_WORKERS_IMPORT, *sorted(n for n in reached if n.startswith("gamma_core.models."))]
    recorded = run.folder.read_failures()
    causes = dict(recorded)
    batches = itertools.count(1)

    def on_done(batch: list[Task], outcome: dict[str, str] | Failure) -> None:
        for task in batch:
            causes.pop(task.key, None)
        causes.update({batch[0].key: outcome.cause} if isinstance(outcome, Failure) else outcome)
        if next(batches) % BATCHES_PER_MERGE == 0:
            cache.merge()

    try:
        run_cells(
            tasks,
            seconds,
            partial(work, run.folder.root, run.plugins),
            settings,
            on_done,
            folder=run.folder.root,
            modules=modules,
            together=bundles,
            first=_one_for_each_kernel(tasks),
        )
    finally:
        if causes != recorded:
            run.folder.write_failures(causes)


def _one_for_each_kernel(tasks: list[Task]) -> set[int]:
    """Workers that start on these compile side by side, and do not all wait for one kernel."""
    firsts: dict[object, int] = {}
    for index, task in enumerate(tasks):
        cell = task.cells[0]
        in_batches = cell.params.get("schedule") == "batch"
        firsts.setdefault((cell.model, in_batches, task.bundle is None), index)
    return set(firsts.values())
