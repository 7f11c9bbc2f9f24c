"""The linear forecast: for each target, the blend of ridges that does best on held-out blocks."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.ridge import FoldedRidge, Folds, LinearFilter
from gamma_core.tasks.forecast.scoring import gain, independent_samples, ramp, rms
from gamma_core.tasks.forecast.spread import SpreadModel, fit_spread, volatility
from gamma_core.tasks.forecast.views import View
from gamma_core.tasks.history import History

RECENT_LAGS = np.arange(32)  # the rows that give a signal's present level and volatility
_PICKS = 12
_COMPARED_LEADS = 6
# Gain × independent samples that chance can give. It is far more on a random walk, where a fit to
# later blocks knows where the walk will go.
_LUCK, _WALK_LUCK = 3, 12


@storable
class LinearForecast(NamedTuple):
    targets: Integers
    filters: list[LinearFilter]
    spread: SpreadModel
    bounds: Floats  # (2, channel, 1, 1): the range of values to expect

    def predict(self, history: History, rows: Integers, steps: int) -> tuple[Floats, Floats]:
        """The mean and the spread of the first `steps` leads."""
        recent = history.before(rows, RECENT_LAGS)
        # A signal that has left its training range is forecast as if it were at the edge.
        level = np.median(recent[..., :5], axis=2, keepdims=True)
        shift = level - level.clip(*self.bounds)
        # A spike counts for no more than a value somewhat beyond that range.
        low, high = self.bounds
        limits = low - (high - low) / 2, high + (high - low) / 2
        mean = shift[self.targets]
        for part in self.filters:
            past = history.before(rows, part.view.lags, part.view.season)
            past -= shift
            mean = mean + part.up_to(steps).apply(past.clip(*limits, out=past), self.targets)
        return mean, self.spread.up_to(steps).given(volatility(recent[self.targets]))

    def reach(self) -> int:
        """How many rows it reads."""
        return max(len(RECENT_LAGS), *(int(part.view.lags.max()) + 1 for part in self.filters))


def fit_linear(
    history: History, targets: Integers, views: list[View], folds: Folds
) -> tuple[LinearForecast, Floats]:
    """The forecast, and its held-out errors on the checked rows.

    `views` start with the last value, and end with the seasonal and joint ones.
    """
    ridges = [FoldedRidge(view, history, targets, folds) for view in views]
    shares, errors = _choose(ridges, _like_a_walk(history.select(targets), folds), folds.n_rows)
    ends = np.cumsum([len(ridge.settings) for ridge in ridges])
    by_ridge = zip(ridges, np.split(shares, ends[:-1]), strict=True)
    filters = [ridge.blend(own) for ridge, own in by_ridge if own.any()]
    checked = np.concatenate(folds.checked)
    roughness = volatility(history.select(targets).before(checked, RECENT_LAGS))
    bounds = _expected_range(history.values)[..., None, None]
    return LinearForecast(targets, filters, fit_spread(errors, roughness), bounds), errors


def _choose(
    ridges: list[FoldedRidge], walks: NDArray[np.bool_], n_rows: int
) -> tuple[Floats, Floats]:
    """The shares (candidate, target) of every ridge's every setting, and their blend's errors.

    It starts from the last value. It moves to the best blend of the plain views, and then to the
    best of all, each time only as far as the gain is more than luck.
    """
    candidates = [(ridge, setting) for ridge in ridges for setting in ridge.settings]
    n_plain = sum(ridge.view.season == 1 and not ridge.view.joint for ridge, _ in candidates)
    leads = np.arange(ridges[0].horizon)

    def errors_of(shares: Floats) -> Floats:
        parts = (
            share[:, None, None] * ridge.held_out_errors([setting], leads)[0]
            for (ridge, setting), share in zip(candidates, shares, strict=True)
            if share.any()
        )
        return reduce(np.add, parts)

    products = _error_products(ridges)
    shares = np.zeros((len(candidates), len(walks)))
    shares[0] = 1
    errors, luck = errors_of(shares), np.where(walks, _WALK_LUCK, _LUCK)
    for count in sorted({n_plain, len(candidates)}):
        richer = np.zeros_like(shares)
        richer[:count] = _best_blend(products[:, :count, :count])
        new_errors = errors_of(richer)
        evidence = gain(errors, new_errors) * independent_samples(new_errors, n_rows)
        sure = ramp(evidence / luck, 1, 1.5)
        shares += sure * (richer - shares)
        errors += sure[:, None, None] * (new_errors - errors)
        luck = np.where(sure < 1, luck, _LUCK)
    return shares, errors


def _error_products(ridges: list[FoldedRidge]) -> Floats:
    """(target, candidate, candidate): inner products of the held-out errors at a few leads."""
    leads = np.unique(np.linspace(0, ridges[0].horizon - 1, _COMPARED_LEADS).astype(int))
    each = [errors for ridge in ridges for errors in ridge.held_out_errors(ridge.settings, leads)]
    # Squares divided by the RMS count each lead as the mean of the RMS errors does.
    per_lead = np.min([rms(errors) for errors in each], axis=0) ** -0.5
    flat = np.stack(each, axis=1)
    flat *= per_lead[:, None]
    flat = flat.reshape(*flat.shape[:2], -1)
    return flat @ flat.transpose(0, 2, 1)


def _best_blend(products: Floats) -> Floats:
    """Shares (candidate, target), by forward selection with replacement."""
    squares, targets = np.diagonal(products, axis1=1, axis2=2), np.arange(len(products))
    picks = np.zeros(squares.shape)
    for _ in range(_PICKS):
        with_picked = np.einsum("tij,tj->ti", products, picks)
        picks[targets, (2 * with_picked + squares).argmin(axis=1)] += 1
    return picks.T / _PICKS


def _like_a_walk(history: History, folds: Folds) -> NDArray[np.bool_]:
    """Whether each channel's mean squared change grows about in proportion to the lag."""
    lag = int(np.clip(folds.n_rows // 20, 2, 16))
    past = history.before(np.concatenate(folds.learned), np.array([0, 1, lag]))
    step, stride = (past[..., 1:] - past[..., :1]).var(axis=1).T
    return (0.4 * lag * step < stride) & (stride < 2 * lag * step)


def _expected_range(values: Floats) -> Floats:
    """Each channel's least and greatest value, with room for a range that was still growing."""
    whole, early = (
        np.array([part.min(axis=1), part.max(axis=1)])
        for part in (values, values[:, : values.shape[1] * 4 // 5])
    )
    return whole + 2 * (whole - early)
