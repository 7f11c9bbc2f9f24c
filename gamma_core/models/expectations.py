"""What `fit` learns about the steps that follow each unit: the basis of forecasts and anomalies."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from gamma_core.inputs import Floats, Integers, Series
from gamma_core.kernels.infer.surprise import stalls
from gamma_core.kernels.measure.moments import unit_moments
from gamma_core.models.encoder import Encoder

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

_PRIOR_HITS = (
    5  # a unit's spread leans on that of all units as much as on this many of its own hits
)
_LEAST_SPREAD = 1e-3  # of the channel's own, so that an exactly periodic signal scores finitely


class Expectations(NamedTuple):
    """A model's attributes of these names."""

    forecast_mean_: Floats  # (unit, lead, channel)
    forecast_spread_: Floats
    range_: Floats  # of each channel
    longest_stalls_: Floats  # of each watched column, in rows


class DeferredExpectations:
    """Learns them on first use, from a copy of the rows that it then drops.

    They can take longer than batch training, and the map of a table seldom needs them.
    """

    def __init__(self, model: "GammaModel", raw: Series, spread: Floats) -> None:
        self._source = model._snapshot(), Series(raw.values.copy(), raw.starts), spread
        self._learned: Expectations | None = None

    def get(self) -> Expectations:
        source = getattr(self, "_source", None)  # read first, as another thread may drop it
        if self._learned is None and source:
            self._learned = learn_expectations(*source)
            vars(self).pop("_source", None)
        return cast(Expectations, self._learned)

    def __getstate__(self) -> dict[str, Expectations]:
        """A pickle never holds the training rows."""
        return {"_learned": self.get()}


def watched_columns(raw: Series, winners: Integers) -> Series:
    """What can stall: each channel's value, and the winner."""
    return Series(np.column_stack([raw.values, winners]), raw.starts)


def learn_expectations(model: "GammaModel", raw: Series, spread: Floats) -> Expectations:
    """`spread` is each channel's standard deviation."""
    signal, found = Encoder(model).run(raw)
    leads = np.arange(1, model.horizon + 1) * model.downsample
    counts, means, spreads = unit_moments(
        signal.level, signal.trend(), found.winners, raw.starts, leads, len(model.prototypes_), 0
    )
    hits = counts[..., None] / model.downsample  # blocks that overlap are not separate evidence
    squares = hits * spreads**2
    with np.errstate(invalid="ignore"):
        pooled = squares.sum(axis=0) / hits.sum(axis=0)
    variances = (squares + _PRIOR_HITS * pooled) / (np.maximum(hits - 1, 0) + _PRIOR_HITS)
    floor = _LEAST_SPREAD * np.where(spread > 0, spread, np.maximum(abs(model.mean_), 1))

    watched = watched_columns(raw, found.winners)
    longest = stalls(*watched, np.empty((2, model.n_features_in_ + 1)), 0).max(axis=0)
    longest[longest == np.diff(raw.starts).max() - 1] = np.inf  # stillness is its normal state
    return Expectations(
        np.ascontiguousarray(means),
        np.maximum(np.sqrt(variances), floor, order="C"),
        np.maximum(np.ptp(signal.series.values, axis=0), floor),
        longest,
    )
