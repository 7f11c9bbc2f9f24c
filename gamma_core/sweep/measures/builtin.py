"""Every measure of one trained cell.

This runs once a cell and must cost less than its training, so it builds no xarray objects, and
what depends only on the data is kept from cell to cell. Errors are in the input's terms, whatever
the model's `downsample` and `detrend`, so that all cells of a sweep can be compared.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.inputs import as_starts
from gamma_core.metrics.quantization import quantization_error
from gamma_core.metrics.recurrence_plot import Band, RecurrencePlot
from gamma_core.metrics.rqa import LINE_MEASURES, f1_score, quantify
from gamma_core.metrics.temporal import Encoded, OffsetTable
from gamma_core.metrics.topology import preservation
from gamma_core.sweep.measures.reference import pooling_scale, reference
from gamma_core.sweep.measures.settings import MeasureSettings
from gamma_core.sweep.measures.variables import MEASURES, coordinates
from gamma_core.sweep.store.records import Record

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

Values = dict[str, Any]


class _Part(NamedTuple):
    values: np.ndarray
    lengths: np.ndarray
    scaled: np.ndarray
    starts: np.ndarray


def measure(
    model: "GammaModel", dataset: Dataset, replicate: int, settings: MeasureSettings
) -> Record:
    """A float64 array for each of `variables.MEASURES`, with NaN for what is undefined."""
    scale, parts = _parts(dataset, replicate, bool(model.standardize))
    train = parts["train"]
    units = model.prototypes_ / scale
    winners, values = _topology(model, train)
    splits = {
        split: _encode(model, part, scale, winners if part is train else None)
        for split, part in parts.items()
    }
    values |= {
        "units": len(units),
        "units_used": np.count_nonzero(np.bincount(winners)),
        "meshes": getattr(model, "n_meshes_", 1 if "phi" in values else np.nan),
        "quantization_error": [
            quantization_error(data.x - data.baseline, units[:, 0], data.winners)
            if (data := splits.get(split))
            else np.nan
            for split in SPLITS
        ],
    }
    labels = coordinates(settings)
    if dataset.temporal:
        values |= _temporal(splits, len(units), labels["lag"], labels["lead"])
        values |= _recurrence(units, winners, dataset, replicate, settings)
    return {
        name: np.asarray(values[name], np.float64)
        if name in values
        else np.full([len(labels[dim]) for dim in variable.dims], np.nan)
        for name, variable in MEASURES.items()
    }


@lru_cache(maxsize=8)
def _parts(
    dataset: Dataset, replicate: int, standardize: bool
) -> tuple[np.ndarray, dict[str, _Part]]:
    """Each channel's scale, and the parts that have rows."""
    signals = {split: dataset.part(split, replicate) for split in SPLITS}
    train = signals["train"].values
    scale = pooling_scale(train) if standardize else np.ones(train.shape[1])
    return scale, {
        split: _Part(
            part.values,
            part.lengths,
            np.ascontiguousarray(part.values / scale),
            as_starts(part.lengths, len(part)),
        )
        for split, part in signals.items()
        if len(part)
    }


def _topology(model: "GammaModel", train: _Part) -> tuple[np.ndarray, Values]:
    """The training winners, and the measures of the output graph if there is one."""
    adjacency = getattr(model, "adjacency_", None)
    if adjacency is None or len(model.prototypes_) < 2:
        return model.predict(train.values, train.lengths), {}
    winners, runners_up = model.best_units(train.values, train.lengths)
    phi, error = preservation(adjacency, winners, runners_up, getattr(model, "near_", None))
    return winners, {"phi": phi, "topographic_error": error}


def _encode(
    model: "GammaModel", part: _Part, scale: np.ndarray, winners: np.ndarray | None
) -> Encoded:
    if winners is None:
        winners = model.predict(part.values, part.lengths)
    baseline = np.zeros(part.values.shape)
    if model.detrend:
        baseline += model.baseline(part.values, part.lengths) / scale
    return Encoded(part.scaled, baseline, winners, part.starts)


def _temporal(
    splits: dict[str, Encoded], n_units: int, lags: np.ndarray, leads: np.ndarray
) -> Values:
    # One table runs from the longest lag to the longest lead.
    offsets = np.concatenate((-lags[::-1], leads))
    past, future = slice(len(lags) - 1, None, -1), slice(len(lags), None)
    table = OffsetTable(splits["train"], offsets, n_units, skip=int(lags[-1]))
    errors = np.full((len(SPLITS), len(offsets)), np.nan)
    scored = np.zeros(len(SPLITS))
    for split, data in splits.items():
        row = SPLITS.index(split)
        errors[row] = table.training_error() if split == "train" else table.error(data)
        scored[row] = np.maximum(np.diff(data.starts) - lags[-1], 0).sum() / leads[0]
    return {
        "scored_steps": scored,
        "tqe": table.mean_spread()[past],
        "recall_error": errors[:, past].copy(),
        "forecast_error": errors[:, future].copy(),
    }


def _recurrence(
    units: np.ndarray,
    winners: np.ndarray,
    dataset: Dataset,
    replicate: int,
    settings: MeasureSettings,
) -> Values:
    truth = reference(dataset, replicate, settings)
    if len(truth.rows) <= settings.theiler:
        return {}
    plot = _plot(units.take(winners[truth.rows], axis=0), truth.lengths, settings)
    bands = list(plot.bands())
    found = quantify(plot, bands)
    values = {name: getattr(found, name) for name in LINE_MEASURES}
    if truth.embedding:
        values["embedding_delay"], values["embedding_dimension"] = truth.embedding
    return values | {
        "recurrence_rate": found.rate,
        "recurrence_threshold": found.threshold,
        "recurrence_f1": f1_score(bands, _true_bands(dataset, replicate, settings)),
    }


@lru_cache(maxsize=16)
def _true_bands(dataset: Dataset, replicate: int, settings: MeasureSettings) -> list[Band]:
    truth = reference(dataset, replicate, settings)
    return list(_plot(truth.states, truth.lengths, settings).bands())


def _plot(states: np.ndarray, lengths: np.ndarray, settings: MeasureSettings) -> RecurrencePlot:
    flat = states.reshape(len(states), -1)
    return RecurrencePlot(flat, settings.recurrence_rate, None, settings.theiler, lengths)
