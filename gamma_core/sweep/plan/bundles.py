"""Which models of a run to train sixteen at a time. It changes their speed and nothing else."""

from collections.abc import Sequence

from gamma_core.sweep.plan.cells import Task
from gamma_core.sweep.plan.costs import width
from gamma_core.sweep.plan.inputs import Summary

SIZE = 16  # the kernels' TILE, which the driver could not import without numba
_MOST_UNITS = 200  # larger nets are as quick alone
_MOST_NUMBERS = 2_000  # units × taps × channels
_MOST_VALUES = 250_000  # rows × taps × channels, so that a bundle needs under 200 MB
_MOST_SECONDS = 60  # which a kill would lose
_LEAST_SECONDS = 2  # of all bundles; less does not pay for compiling their kernel


def plan_bundles(
    tasks: Sequence[Task], data: Sequence[Summary], seconds: Sequence[float], workers: int
) -> list[list[int]]:
    """The indices of each bundle's tasks. None is so long that other workers would stand idle."""
    alike: dict[str, list[int]] = {}
    for index, (task, summary) in enumerate(zip(tasks, data, strict=True)):
        if kind := _kind(task, summary):
            alike.setdefault(kind, []).append(index)
    longest = min(_MOST_SECONDS, sum(seconds) / (2 * workers))
    bundles, total = [], 0.0
    for indices in alike.values():
        fewest = _fewest(tasks[indices[0]], data[indices[0]])
        for first in range(0, len(indices) - fewest + 1, SIZE):
            bundle = indices[first : first + SIZE]
            if (cost := sum(seconds[index] for index in bundle)) <= longest:
                bundles.append(bundle)
                total += cost
    return bundles if total >= _LEAST_SECONDS else []


def _fewest(task: Task, data: Summary) -> int:
    """A bundle takes as long with empty lanes: as long as about this many fits alone."""
    params = task.cells[0].params
    return min(13, 7 + params["n_units"] * width(params, data.channels) // 100)


def _kind(task: Task, data: Summary) -> str | None:
    """What the tasks of one bundle have in common; None if this one is better trained alone."""
    cell = task.cells[0]
    if task.stored or cell.model not in ("som", "ng") or cell.params["schedule"] == "batch":
        return None
    if cell.params.get("toroidal") or cell.params.get("topology") == "hexagonal":
        return None
    units, numbers = cell.params["n_units"], width(cell.params, data.channels)
    rows = data.training_rows[cell.replicate]
    if units > _MOST_UNITS or units * numbers > _MOST_NUMBERS or rows * numbers > _MOST_VALUES:
        return None
    return repr((cell.model, cell.params | {"beta": None, "detrend": None}, rows, data.channels))
