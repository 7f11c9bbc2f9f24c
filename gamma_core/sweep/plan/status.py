"""What is done, missing and failed. Nothing here writes, so it may run beside a sweep."""

from collections import Counter
from collections.abc import Iterator

from gamma_core.sweep.plan import costs
from gamma_core.sweep.plan.cells import Plan, load_plan, plan_of, tasks_for
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.index import read_index
from gamma_core.sweep.store.packs import CellCache

SHOWN = 5  # causes, and kinds of cell in a dry run


def stored_plans(folder: Folder) -> dict[str, Plan]:
    """Each sweep of the folder, as it was last run."""
    plans = {name: load_plan(folder, entry.plan) for name, entry in read_index(folder).items()}
    return {name: plan for name, plan in plans.items() if plan}


def planned(run: Run) -> dict[str, Plan]:
    """Each sweep of a config, as it would be run now."""
    return {sweep: plan_of(run.cells(sweep), run.dataset_ids(sweep)) for sweep in run.entries}


def status(folder: Folder, plans: dict[str, Plan]) -> Iterator[str]:
    cache = CellCache(folder.cells)
    causes = folder.read_failures()
    for sweep, plan in plans.items():
        pairs = zip(plan.model_keys, plan.measure_keys, strict=True)
        unfinished = {
            model for model, measures in pairs if not (model in cache and measures in cache)
        }
        failed = Counter(causes[key] for key in sorted(unfinished) if key in causes)
        done, missing = len(set(plan.model_keys) - unfinished), len(unfinished) - failed.total()
        yield f"{sweep}: done {done}, missing {missing}, failed {failed.total()}"
        yield from _commonest(failed, "causes")


def dry_run(run: Run) -> Iterator[str]:
    """What a run would train, and roughly what that would cost."""
    summaries = {id: s for sweep in run.entries for id, s in run.summaries(sweep).items()}
    cache = CellCache(run.folder.cells)
    by_sweep = {sweep: run.cells(sweep, summaries) for sweep in run.entries}
    for sweep, cells in by_sweep.items():
        datasets = list(run.dataset_ids(sweep))  # the slowest axis
        new = {
            cell.model_key: f"{cell.model} on {datasets[place * len(datasets) // len(cells)]}"
            for place, cell in enumerate(cells)
            if cell.model_key not in cache
        }
        yield f"{sweep}: {len(new)} to train"
        yield from _commonest(Counter(new.values()), "kinds")

    cells = [cell for listed in by_sweep.values() for cell in listed]
    tasks = [(task, summaries[task.cells[0].dataset_id]) for task in tasks_for(cells, cache)]
    if tasks:
        seconds = sum(costs.seconds(*pair) for pair in tasks)
        memory = max(costs.worker_bytes(*pair) for pair in tasks)
        yield (
            f"estimate: {seconds / 3600:,.3f} core-hours ({seconds:,.1f} core-seconds), "
            f"{memory / 1e9:.1f} GB of memory a worker"
        )
    stored = sum(task.stored for task, _ in tasks)
    reused = len({cell.model_key for cell in cells}) - len(tasks) + stored
    again = f" (measuring {stored} of them again)" if stored else ""
    yield f"would train {len(tasks) - stored}, reuse {reused}{again}"


def _commonest(counts: Counter[str], noun: str) -> Iterator[str]:
    yield from (f"  {count} × {text}" for text, count in counts.most_common(SHOWN))
    if len(counts) > SHOWN:
        yield f"  and {len(counts) - SHOWN} other {noun}"
