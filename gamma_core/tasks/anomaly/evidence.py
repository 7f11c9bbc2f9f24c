"""Joining the views' deviations into each row's score and its cause."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers, Singles
from gamma_core.tasks.anomaly.deviation import Deviation
from gamma_core.tasks.anomaly.sliding import extreme_around

KINDS = ("frozen", "level", "relation", "shape", "timing")

_NOTABLE = 30  # a sum of squared deviations that ordinary rows seldom reach
_SHARP = 600  # and one that accounts for all that wider windows see around it
_WORST_CHANNEL = 0.5  # its weight, against the mean of all channels
_HELD_FROM = 0.8  # of the threshold
_SHARED_BLAME = 0.1  # a broken relation hardly says which of its channels is wrong


class Evidence(NamedTuple):
    """For each row. The causes hold nothing unless they were asked for."""

    around: Floats  # how unusual the windows that cover it are
    own: Floats  # the same, less what a sharper anomaly nearby accounts for
    blame: Singles  # (time, channel)
    kind: Integers  # in the channel with the most blame, as a place in `KINDS`
    width: Integers

    def scores(self, threshold: float) -> Floats:
        """`around`, held under the threshold, in the same order, where `own` does not pass it."""
        knee = _HELD_FROM * threshold
        held = (self.own <= threshold) & (self.around > knee)
        scores = self.around.copy()
        scores[held] = threshold - (threshold - knee) * knee / scores[held]
        return scores


def weigh(
    deviations: Iterable[Deviation], weights: Singles, outside: NDArray[np.bool_], causes: bool
) -> Evidence:
    """Sum the squared deviations, from the narrowest windows to the widest.

    A wide window deviates on all of its rows, wherever in it the fault lies. So in `own` a row
    takes only the share that the narrower windows give it, beside the worst row within its width.
    A value well `outside` the training range keeps it all. Both that and the deviations'
    `weights` are (channel, time).
    """
    squares = [
        one._replace(spreads=np.square(np.fmax(one.spreads * weights, 0))) for one in deviations
    ]
    around, own = np.zeros((2, *outside.shape), np.float32)
    for width in sorted({one.width for one in squares}):
        added = sum(one.spreads for one in squares if one.width == width)
        around += added
        peak = extreme_around(np.fmax, own, width) + 1e-9
        own += added * np.square(np.maximum(own / peak, 1 - peak / _SHARP))
    own = np.where(outside, around, own)
    logs = np.log1p(own / _NOTABLE)
    pooled = (_mean(logs) + _WORST_CHANNEL * logs.max(axis=0)) / (1 + _WORST_CHANNEL)
    pooled_around = np.maximum(pooled, _mean(np.log1p(around / _NOTABLE)))
    nothing: Any = np.empty((len(pooled), 0))
    found = _causes(squares, own, around, outside) if causes else (nothing, nothing, nothing)
    return Evidence(_in_spreads(pooled_around), _in_spreads(pooled), *found)


def _mean(logs: Singles) -> Floats:
    """Over the channels. In logarithms, a fault in many channels outranks a huge one in one."""
    return sum(logs, np.zeros(logs.shape[1])) / len(logs)


def _in_spreads(logs: Floats) -> Floats:
    return np.sqrt(_NOTABLE * np.expm1(logs))


def _causes(
    squares: list[Deviation], own: Singles, around: Singles, outside: NDArray[np.bool_]
) -> tuple[Singles, Integers, Integers]:
    """Each channel's blame, and the narrowest view that plainly shows the worst one's fault."""
    shared = sum(one.spreads for one in squares if one.kind == "relation")
    blame = np.sqrt(own * (1 - (1 - _SHARED_BLAME) * shared / (around + 1e-9))).T
    worst = blame.argmax(axis=1), np.arange(len(blame))
    # A frozen sensor looks wrong in every other way too.
    views = sorted(
        squares, key=lambda one: (one.kind != "frozen", one.width, KINDS.index(one.kind))
    )
    strength = np.array([one.spreads[worst] for one in views])
    strength[[one[:2] for one in views].index(("level", 1)), outside[worst]] = _NOTABLE
    chosen = (strength >= np.minimum(strength.max(axis=0) / 2, _NOTABLE)).argmax(axis=0)
    kinds, widths = np.array([(KINDS.index(one.kind), one.width) for one in views]).T
    return blame, kinds[chosen], widths[chosen]
