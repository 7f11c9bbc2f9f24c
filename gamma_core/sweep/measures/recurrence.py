"""The recurrence of a cell's states, alone and against the signal's true state."""

from functools import lru_cache
from typing import Any

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.registry import Variable, register_measure
from gamma_core.sweep.cell import Cell
from gamma_core.sweep.measures.scaling import SIGNAL_UNITS, taps_of
from gamma_core.sweep.measures.settings import MeasureSettings


@register_measure(
    "recurrence",
    variables={
        "recurrence_rate": Variable("recurrence rate reached"),
        "recurrence_threshold": Variable("recurrence threshold", SIGNAL_UNITS),
        "recurrence_f1": Variable(
            "F1 score of the recurrence plot against the reference state's", higher_is_better=True
        ),
        "determinism": Variable("determinism", higher_is_better=True),
        "laminarity": Variable("laminarity"),
        "mean_diagonal": Variable("mean diagonal line", "strides", higher_is_better=True),
        "longest_diagonal": Variable("longest diagonal line", "strides", higher_is_better=True),
        "diagonal_entropy": Variable("entropy of diagonal line lengths", "nats"),
        "trapping_time": Variable("mean vertical line", "strides"),
        "longest_vertical": Variable("longest vertical line", "strides"),
        "embedding_delay": Variable("delay of the reference embedding", "strides"),
        "embedding_dimension": Variable("dimension of the reference embedding"),
    },
)
def recurrence(cell: Cell) -> dict[str, Any]:
    from gamma_core.metrics.rqa import LINE_MEASURES, f1_score, quantify
    from gamma_core.sweep.measures.reference import reference

    if not cell.dataset.temporal or (taps := taps_of(cell)) is None:
        return {}
    data = cell.dataset, cell.replicate, cell.settings
    truth = reference(*data)
    if len(truth.rows) <= cell.settings.theiler:
        return {}
    states = taps.take(cell.winners("train")[truth.rows], axis=0)
    plot = _plot(states, truth.lengths, cell.settings)
    bands = list(plot.bands())
    found = quantify(plot, bands)
    values = {name: getattr(found, name) for name in LINE_MEASURES}
    if truth.embedding:
        values["embedding_delay"], values["embedding_dimension"] = truth.embedding
    return values | {
        "recurrence_rate": found.rate,
        "recurrence_threshold": found.threshold,
        "recurrence_f1": f1_score(bands, _true_bands(*data)),
    }


@lru_cache(maxsize=16)
def _true_bands(dataset: Dataset, replicate: int, settings: MeasureSettings) -> list[Any]:
    from gamma_core.sweep.measures.reference import reference

    truth = reference(dataset, replicate, settings)
    return list(_plot(truth.states, truth.lengths, settings).bands())


def _plot(states: np.ndarray, lengths: np.ndarray, settings: MeasureSettings) -> Any:
    from gamma_core.metrics.recurrence_plot import RecurrencePlot

    flat = states.reshape(len(states), -1)
    return RecurrencePlot(flat, settings.recurrence_rate, None, settings.theiler, lengths)
