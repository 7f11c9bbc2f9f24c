"""The ways in which a linear forecast can look at the past.

A view is a simple forecast, its baseline, and the features from which a ridge corrects it. Both are
linear filters of past rows, written as matrices with a row for each lag.
"""

from typing import NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers

_RECENT, _FARTHEST = 64, 512  # rows that are seen one by one, and as means of blocks
_MOST_FEATURES = 512
_CYCLES = (1, 4, 16)  # seasons that are averaged into a profile


class View(NamedTuple):
    lags: Integers
    baseline: Floats  # (lag, lead)
    features: Floats  # (lag, feature)
    choices: tuple[slice, ...]  # the runs of inputs to try: a constant, and then the features
    season: int = 1
    joint: bool = False  # a target sees the features of every channel, not only its own


def views_for(
    horizon: int, channels: int, rows: int, reach: int, seasons: tuple[int, ...]
) -> list[View]:
    """The views worth trying on `rows` training rows, each with about `reach` rows before it.

    The first choice of the first is the last value.
    """
    blocks = _growing_blocks(min(reach, _FARTHEST))
    recent = min(reach, rows // 4 + 1, max([_RECENT, *(s + 2 for s in seasons if s < 200)]))
    views = [
        changes(blocks, horizon, (slice(0), slice(1), slice(1, 4), slice(1, None), slice(None))),
        levels(blocks, horizon, (slice(1), slice(2), slice(None))),
        changes(np.eye(recent), horizon, (slice(1, 17), slice(None))),
        levels(np.eye(recent), horizon, (slice(17), slice(None))),
    ]
    for season in seasons:
        cycles = {min(count, max(1, 2 * reach // season - 1)) for count in _CYCLES}
        views += [_anomalies(season, count, horizon) for count in sorted(cycles)]
    if channels > 1:
        most = max(2, min(recent, min(rows // 8, _MOST_FEATURES) // channels))
        for count in sorted({min(most, 4), most}):
            views.append(levels(np.eye(count), horizon)._replace(joint=True))
        views.append(changes(_growing_blocks(_RECENT)[:, :most], horizon)._replace(joint=True))
    return views


def levels(features: Floats, horizon: int, choices: tuple[slice, ...] = (slice(None),)) -> View:
    """Values as they are, for a signal that returns to its mean."""
    return _view(np.zeros((len(features), horizon)), features, choices)


def changes(features: Floats, horizon: int, choices: tuple[slice, ...] = (slice(1, None),)) -> View:
    """Values less the last one, which is the baseline, for a signal that drifts."""
    last = np.eye(len(features), 1)
    return _view(np.repeat(last, horizon, axis=1), (features - last)[:, 1:], choices)


def last_season_lags(season: int, horizon: int) -> Integers:
    """For each lead, the lag of the latest row at the same point of the season."""
    return -np.arange(1, horizon + 1) % season


def _anomalies(season: int, cycles: int, horizon: int) -> View:
    """Values less their profile: the mean of the last `cycles` seasons, and the baseline."""
    recent = _growing_blocks(min(season, _RECENT))
    features = np.zeros((cycles * season + len(recent), recent.shape[1]))
    baseline = np.zeros((len(features), horizon))
    features[: len(recent)] = recent
    for back in range(0, cycles * season, season):
        baseline[back + last_season_lags(season, horizon), np.arange(horizon)] = 1 / cycles
        features[back + season :][: len(recent)] -= recent / cycles
    return _view(baseline, features, (slice(0), slice(1, None), slice(None)), season)


def _growing_blocks(reach: int) -> Floats:
    """The means of blocks of rows, which are single rows at first and grow with the lag."""
    edges = np.unique(np.append(0, (1.4 ** np.arange(20)).round().clip(max=reach)))
    lags = np.arange(reach)[:, None]
    return ((edges[:-1] <= lags) & (lags < edges[1:])) / np.diff(edges)


def _view(baseline: Floats, features: Floats, choices: tuple[slice, ...], season: int = 1) -> View:
    lags = np.flatnonzero(baseline.any(axis=1) | features.any(axis=1))
    return View(lags, baseline[lags], features[lags], choices, season)
