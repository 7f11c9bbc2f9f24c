"""Rough time and memory of a task. They order and batch the work, and inform a dry run."""

from gamma_core.registry import MODELS
from gamma_core.sweep.estimators import Params
from gamma_core.sweep.plan.cells import Task
from gamma_core.sweep.plan.inputs import Summary

# Of the order seen on one core with AVX-512: a step has a fixed part, and one per stored number.
STEP_SECONDS = 30e-9
NUMBER_SECONDS = 0.05e-9
ROW_SECONDS = 0.5e-6  # to measure one row of one channel
CELL_SECONDS = 2e-3
_USUAL_EPOCHS = 5  # of a schedule that chooses its own
PLUGIN_SECONDS = 0.05  # a guess, which the first batches correct
WORKER_BYTES = 300e6  # Python and the libraries


def seconds(task: Task, data: Summary) -> float:
    cell = task.cells[0]
    if not MODELS[cell.model].is_ours:
        return PLUGIN_SECONDS + data.rows * ROW_SECONDS * data.channels
    step = STEP_SECONDS + NUMBER_SECONDS * cell.params["n_units"] * width(cell.params, data)
    samples = data.training_rows[cell.replicate] / cell.params.get("downsample", 1)
    training = (
        0 if task.stored else 2 * (cell.params.get("epochs") or _USUAL_EPOCHS) * samples * step
    )
    measuring = CELL_SECONDS + data.rows * (2 * step + ROW_SECONDS * data.channels)
    return training + len(task.cells) * measuring


def worker_bytes(task: Task, data: Summary) -> float:
    """A worker holds a few float64 copies of the signal, and of every row's taps."""
    return WORKER_BYTES + 8 * data.rows * (
        4 * data.channels + 2 * width(task.cells[0].params, data)
    )


def width(params: Params, data: Summary) -> int:
    """The numbers in one unit."""
    order = params.get("order")
    return ((order if isinstance(order, int) else 0) + 1) * data.channels
