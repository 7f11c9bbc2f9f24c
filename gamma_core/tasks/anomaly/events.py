"""Runs of flagged rows, with what caused each."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers, Singles
from gamma_core.inputs import Series
from gamma_core.models.surprise import ranked_intervals
from gamma_core.tasks.anomaly.evidence import KINDS, Evidence

if TYPE_CHECKING:
    import pandas as pd

_JOINED_WITHIN = 8  # rows
_SPIKE_ROWS, _SPIKE_SHARE = 3, 0.7  # so few rows reach this share of a spike's peak
_SPIKE_WIDTH, _SPIKE_EVENT = 4, 24  # the widest window that it needs, and the most rows it flags


class Explanation(NamedTuple):
    scores: Floats  # (time,), as from `anomaly_score`
    channels: Integers  # (time,): the position of the most responsible channel
    blame: Singles  # (time, channel): how unusual each channel is


def list_events(
    found: Evidence, series: Series, threshold: float, names: list[str] | None
) -> "pd.DataFrame":
    events = ranked_intervals(found.scores(threshold), series, threshold, _JOINED_WITHIN)
    labels = names or range(found.blame.shape[1])
    channels, scales, kinds = [], [], []
    for rows in map(slice, events["start"], events["stop"]):
        peaks = found.blame[rows].max(axis=0)
        ranked = np.argsort(-peaks, kind="stable")
        channels.append(tuple(labels[c] for c in ranked if peaks[c] >= peaks.max() / 2))
        kind, scale = _describe(found.blame[rows, ranked[0]], found.kind[rows], found.width[rows])
        kinds.append(kind)
        scales.append(scale)
    return events.assign(channels=channels, scale=np.array(scales, np.int64), kind=kinds)


def _describe(blame: Singles, kinds: Integers, widths: Integers) -> tuple[str, int]:
    """The kind and the width that carry most of an event's blame, unless it is a spike."""
    sharp = (blame >= _SPIKE_SHARE * blame.max()).sum() <= _SPIKE_ROWS
    if sharp and widths[blame.argmax()] <= _SPIKE_WIDTH and len(blame) <= _SPIKE_EVENT:
        return "spike", 1
    kind = np.bincount(kinds, blame).argmax()
    return KINDS[kind], int(np.bincount(widths, blame * (kinds == kind)).argmax())
