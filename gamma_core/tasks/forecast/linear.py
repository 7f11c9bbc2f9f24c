"""The linear forecast: for each target, the blend of ridges that does best on held-out blocks."""

from typing import NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.history import History
from gamma_core.tasks.forecast.ridge import FoldedRidge, Folds, LinearFilter
from gamma_core.tasks.forecast.scoring import confidence, rms
from gamma_core.tasks.forecast.spread import SpreadModel, fit_spread, volatility
from gamma_core.tasks.forecast.views import View

RECENT_LAGS = np.arange(32)  # the rows that give a signal's present level and volatility
_PICKS = 12
_COMPARED_LEADS = 6


@storable
class LinearForecast(NamedTuple):
    targets: Integers
    filters: list[LinearFilter]
    spread: SpreadModel
    bounds: Floats  # (2, channel, 1, 1): the least and the greatest value in training
    roughest: Floats  # (target, 1, 1): the greatest volatility in training

    def predict(self, history: History, rows: Integers) -> tuple[Floats, Floats]:
        """The mean and the spread."""
        recent = history.before(rows, RECENT_LAGS)
        # A signal that has left its training range is forecast as if it were at the edge.
        level = np.median(recent[..., :5], axis=2, keepdims=True)
        shift = level - level.clip(*self.bounds)
        mean = shift[self.targets] + sum(
            part.apply(history, rows, self.targets, shift) for part in self.filters
        )
        roughness = volatility(recent[self.targets])
        unheard_of = (roughness - self.roughest).clip(0)
        leads = np.arange(1, mean.shape[2] + 1)
        return mean, self.spread.given(roughness - unheard_of) + unheard_of * np.sqrt(leads)

    def reach(self) -> int:
        """How many rows it reads."""
        return max(len(RECENT_LAGS), *(int(part.lags.max()) + 1 for part in self.filters))


def fit_linear(
    history: History, targets: Integers, views: list[View], folds: Folds
) -> tuple[LinearForecast, Floats]:
    """The forecast, and its held-out errors on the checked rows."""
    ridges = [FoldedRidge(view, history, targets, folds) for view in views]
    candidates = [(ridge, setting) for ridge in ridges for setting in ridge.settings()]
    horizon = views[0].baseline.shape[1]
    leads = np.unique(np.linspace(0, horizon - 1, _COMPARED_LEADS).astype(int))
    shares = _best_blend([ridge.held_out_errors(how)[..., leads] for ridge, how in candidates])

    errors = np.zeros(())
    for (ridge, setting), share in zip(candidates, shares, strict=True):
        if share.any():
            errors = errors + share[:, None, None] * ridge.held_out_errors(setting)
    # Where the gain over the last value could be luck, as on a random walk, keep the last value.
    last_value = ridges[0].held_out_errors(candidates[0][1])
    sure = confidence(last_value, errors, folds.n_rows)
    errors = last_value + sure[:, None, None] * (errors - last_value)
    shares *= sure
    shares[0] += 1 - sure

    filters, remaining = [], iter(shares)
    for ridge in ridges:
        own = zip(ridge.settings(), remaining, strict=False)
        if used := {number: share for number, (_, share) in enumerate(own) if share.any()}:
            filters.append(ridge.blend(used))
    checked = np.concatenate(folds.checked)
    roughness = volatility(history.select(targets).before(checked, RECENT_LAGS))
    bounds = np.array([history.values.min(axis=1), history.values.max(axis=1)])[..., None, None]
    spread, roughest = fit_spread(errors, roughness), roughness.max(axis=1, keepdims=True)
    return LinearForecast(targets, filters, spread, bounds, roughest), errors


def _best_blend(errors: list[Floats]) -> Floats:
    """Shares (candidate, target), by greedy selection with replacement (Caruana et al. 2004)."""
    # Squares divided by the RMS count each lead as the mean of the RMS errors does.
    per_lead = np.min([rms(each) for each in errors], axis=0) ** -0.5
    flat = np.stack([(each * per_lead).reshape(len(each), -1) for each in errors], axis=1)
    products = flat @ flat.transpose(0, 2, 1)
    squares, targets = np.diagonal(products, axis1=1, axis2=2), np.arange(len(flat))
    picks = np.zeros(flat.shape[:2])
    for _ in range(_PICKS):
        with_picked = np.einsum("tij,tj->ti", products, picks)
        picks[targets, (2 * with_picked + squares).argmin(axis=1)] += 1
    return picks.T / _PICKS
