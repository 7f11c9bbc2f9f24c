"""Keeping a forecast sane on a signal unlike the one that it learned from."""

from typing import NamedTuple

import numpy as np

from gamma_core.inputs import Floats
from gamma_core.tasks.forecast.scoring import ramp
from gamma_core.tasks.forecast.spread import volatility

AUDITED = 8  # recent one-step forecasts that are checked against what came
_AT_LIMIT = 0.02  # a least or greatest value that this share of rows hold is a limit, like 0 rain


class Audit(NamedTuple):
    """Both (target, row, 1), and 0 while forecasts do as well as expected."""

    failing: Floats  # up to 1, the share that the last value takes over
    widening: Floats  # added to the spread at lead 1

    def correct(self, mean: Floats, spread: Floats, recent: Floats) -> tuple[Floats, Floats]:
        growth = np.sqrt(np.arange(1, mean.shape[2] + 1))
        return mean + self.failing * (recent[..., :1] - mean), spread + self.widening * growth


def audit(misses: Floats, spreads: Floats, recent: Floats) -> Audit:
    """Judge the last one-step forecasts by their `misses` and `spreads`, (target, row, lag).

    They fail if they miss by well over both their spread and the last value's miss.
    """
    missed, expected = abs(misses).mean(axis=2, keepdims=True), spreads.mean(axis=2, keepdims=True)
    moved = volatility(recent[..., : AUDITED + 1])
    failing = ramp(missed / np.maximum(moved, expected), 1.5, 3)
    return Audit(failing, np.maximum(np.minimum(missed, moved) - 2 * expected, failing * moved))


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
