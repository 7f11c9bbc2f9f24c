"""Rough time and memory of cells. They size a default sweep, batch work and inform a dry run."""

from gamma_core.registry import MODELS
from gamma_core.sweep.estimators import Params
from gamma_core.sweep.plan.cells import Task
from gamma_core.sweep.plan.inputs import Summary

# Of the order seen on one core with AVX-512: a step has a fixed part, and one per stored number.
STEP_SECONDS = 30e-9
NUMBER_SECONDS = 0.03e-9
ROW_SECONDS = 0.15e-6  # to measure one row of one channel
CELL_SECONDS = 3e-3
PLUGIN_SECONDS = 0.05  # a guess, which the first batches correct
WORKER_BYTES = 300e6  # Python and the libraries
_BATCH_EPOCHS = 5  # what the batch schedule, which chooses its own effort, comes to


def training_seconds(params: Params, rows: int, channels: int) -> float:
    steps = 2 * params.get("epochs", _BATCH_EPOCHS) * rows / params["downsample"]
    return steps * _step_seconds(params, channels)


def measuring_seconds(params: Params, rows: int, channels: int) -> float:
    return CELL_SECONDS + rows * (3 * _step_seconds(params, channels) + ROW_SECONDS * channels)


def seconds(task: Task, data: Summary) -> float:
    cell = task.cells[0]
    if not MODELS[cell.model].is_ours:
        return PLUGIN_SECONDS + data.rows * ROW_SECONDS * data.channels
    rows = 0 if task.stored else data.training_rows[cell.replicate]
    measuring = len(task.cells) * measuring_seconds(cell.params, data.rows, data.channels)
    return training_seconds(cell.params, rows, data.channels) + measuring


def worker_bytes(task: Task, data: Summary) -> float:
    """A worker holds a few float64 copies of the signal, and of every row's taps."""
    taps = width(task.cells[0].params, data.channels)
    return WORKER_BYTES + 8 * data.rows * (4 * data.channels + 2 * taps)


def width(params: Params, channels: int) -> int:
    """The numbers in one unit."""
    order = params.get("order")
    return ((order if isinstance(order, int) else 0) + 1) * channels


def _step_seconds(params: Params, channels: int) -> float:
    return STEP_SECONDS + NUMBER_SECONDS * params["n_units"] * width(params, channels)
