"""Several local models that vote, and their share beside the linear forecast."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from gamma_core.arrays import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.linear import RECENT_LAGS
from gamma_core.tasks.forecast.local import LocalModel
from gamma_core.tasks.forecast.scoring import (
    TINY,
    consistency,
    gain,
    independent_samples,
    ramp,
    rms,
)
from gamma_core.tasks.forecast.spread import SpreadModel, fit_spread, volatility
from gamma_core.tasks.history import History


class Vote(NamedTuple):
    forecast: Floats
    trust: Floats  # (row, 1)


@storable
class Committee(NamedTuple):
    members: list[LocalModel]  # the best first
    weights: Floats
    linear_error: Floats  # (target, 1, lead): the linear forecast's RMS error on held-out rows
    share: Floats  # (target, 1, lead): theirs, and the rest is the linear forecast's
    spread: SpreadModel  # of that blend

    def improve(
        self, history: History, rows: Integers, targets: Integers, mean: Floats, spread: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and the spread, given those of the linear forecast for the first leads."""
        steps = mean.shape[2]
        votes = [vote(member, history, rows, targets, steps) for member in self.members]
        local, disagreement, trust = _count(votes, self.weights, self.linear_error[..., :steps])
        roughness = volatility(history.before(rows, RECENT_LAGS)[targets])
        own, share = (
            self.spread.up_to(steps).given(roughness, disagreement),
            self.share[..., :steps],
        )
        # The linear forecast's spread was measured on more rows, so it keeps its share.
        joint = own**share * spread ** (1 - share)
        return mean + trust * share * (local - mean), spread + trust * (joint - spread)


class HeldOut(NamedTuple):
    """Rows that neither the local models nor the linear forecast learned from."""

    truth: Floats
    linear_errors: Floats
    roughness: Floats
    n_rows: int  # of which these are a sample


def vote(
    model: LocalModel, history: History, rows: Integers, targets: Integers, steps: int
) -> Vote:
    forecast, trust = model.run(history, rows, steps)
    return Vote(forecast[targets], trust[:, None])


def seat(
    members: list[LocalModel], votes: list[Vote], weights: Floats, held_out: HeldOut
) -> tuple[Committee, Floats]:
    """The committee of `members`, and the errors of its blend, from their `votes` on `held_out`."""
    linear = held_out.linear_errors
    local, disagreement, trust = _count(votes, weights, rms(linear))
    change = trust * (local - held_out.truth - linear)
    share = _best_share(linear, change)
    share *= _confidence(linear, linear + share * change, held_out.n_rows)[:, None, None]
    errors = linear + share * change
    spread = fit_spread(errors, held_out.roughness, disagreement)
    return Committee(members, weights, rms(linear), share, spread), errors


def _count(
    votes: list[Vote], weights: Floats, linear_error: Floats
) -> tuple[Floats, Floats, Floats]:
    """The members' weighted mean, their standard deviation about it, and the trust in that mean.

    Trust is halved where they disagree by twice the linear forecast's usual error.
    """
    forecasts = np.array([each.forecast for each in votes])
    trusts = np.array([each.trust for each in votes])[:, None]
    voices = weights[:, None, None, None] * (trusts + TINY)
    voices /= voices.sum(axis=0)
    mean = (voices * forecasts).sum(axis=0)
    variance = (voices * (forecasts - mean) ** 2).sum(axis=0)
    doubt = (variance / (2 * linear_error) ** 2).clip(max=1e100) ** 2
    return mean, np.sqrt(variance), trusts.max(axis=0) / (1 + doubt)


def _best_share(errors: Floats, change: Floats) -> Floats:
    """The multiple of `change`, from 0 to 1, that leaves the least error around each lead."""
    size, width = rms(errors) ** 2, errors.shape[2] // 4 + 1
    along = uniform_filter1d(-(errors * change).mean(axis=1, keepdims=True) / size, width)
    length = uniform_filter1d((change**2).mean(axis=1, keepdims=True) / size, width)
    return (along / length.clip(TINY)).clip(0, 1)


def _confidence(linear: Floats, blended: Floats, n_rows: int) -> Floats:
    """From 0 to 1: a gain must be more than luck, and either large or spread over time.

    A modest gain earns half the share, which keeps three quarters of it at far less risk.
    """
    gained = gain(linear, blended)
    beyond_luck = ramp(gained * independent_samples(blended, n_rows), 4, 8)
    large, steady = ramp(gained, 0.3, 0.8), ramp(consistency(linear, blended), 1, 2.5)
    return beyond_luck * np.maximum(large, steady / 2)
