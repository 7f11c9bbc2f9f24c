"""Keeping a forecast sane on a signal unlike the one that it learned from."""

import numpy as np

from gamma_core.arrays import Floats
from gamma_core.tasks.forecast.scoring import ramp, rms
from gamma_core.tasks.forecast.spread import volatility

AUDITED = 8  # recent one-step forecasts that are checked against what came
_AT_LIMIT = 0.02  # a least or greatest value that this share of rows hold is a limit, like 0 rain


def audited(
    mean: Floats, spread: Floats, recent: Floats, misses: Floats, usual: Floats
) -> tuple[Floats, Floats]:
    """Correct a forecast by the last one-step `misses`, (target, row, lag).

    Where those are well over the `usual` miss, the spread widens. Where they are also well over
    the last value's misses, the last value takes over.
    """
    missed, expected = abs(misses).mean(axis=2, keepdims=True), np.maximum(usual, spread[..., :1])
    moved = volatility(recent[..., : AUDITED + 1])
    failing = ramp(missed / np.maximum(moved, usual), 1.5, 3)
    widening = np.maximum(np.minimum(missed, moved) - 2 * expected, failing * moved)
    growth = np.sqrt(np.arange(1, mean.shape[2] + 1))
    return mean + failing * (recent[..., :1] - mean), spread + widening * growth


def usual_miss(errors: Floats) -> Floats:
    """(target, 1, 1), from held-out errors: the RMS at the first lead, or more if they have bursts.

    The worst of a few thousand Gaussian errors is about four times their RMS. A channel such as
    snowfall has far worse ones, and those do not show that the forecast has stopped working.
    """
    first = errors[..., :1]
    return np.maximum(rms(first), abs(first).max(axis=1, keepdims=True) / 4)


def open_ends(values: Floats) -> Floats:
    """(2, channel, 1, 1): 0 where a channel has a floor or a ceiling, and otherwise 1."""
    at_ends = [(values == end[:, None]).sum(axis=1) for end in (values.min(1), values.max(1))]
    return np.less(at_ends, max(3, _AT_LIMIT * values.shape[1])).astype(float)[..., None, None]


def bounded(mean: Floats, recent: Floats, bounds: Floats, is_open: Floats) -> Floats:
    """Within one range's width of the training `bounds` and the `recent` rows, at open ends."""
    low = np.minimum(bounds[0], recent.min(axis=2, keepdims=True))
    high = np.maximum(bounds[1], recent.max(axis=2, keepdims=True))
    below, above = is_open * (high - low)
    return mean.clip(low - below, high + above)
