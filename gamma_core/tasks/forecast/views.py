"""The ways in which a linear forecast can look at the past.

A view is a simple forecast, its baseline, and the features from which a ridge corrects it.
"""

from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.storage import storable

_RECENT, _FARTHEST = 64, 512  # rows that are seen one by one, and as means of blocks
_EVEN_BLOCKS = 100
_MOST_JOINT_FEATURES = 512
_MOST_JOINT_WEIGHTS = 1_000_000  # channels × targets × leads
_CYCLES, _OTHER_CYCLES = (1, 4, 16), (8,)  # in a profile of the clearest season, and of the others
_PROFILE_ROWS = 8192  # the farthest back that a profile of several seasons goes
_ALL = (slice(None),)


@storable
class View(NamedTuple):
    """Its methods take the `past` at its lags, as (channel, row, lag)."""

    lags: Integers
    features: Floats  # (lag, feature): each is a weighted sum of past rows
    averaged: Integers  # (count, lead): the places in `lags` whose mean is the baseline
    choices: tuple[slice, ...]  # the runs of inputs that are worth a ridge
    season: int = 1
    joint: bool = False  # a target sees the features of every channel, not only its own

    def inputs(self, past: Floats) -> Floats:
        """A constant and the features: (channel, row, input), or (1, row, input) if joint."""
        features = past @ self.features
        if self.joint:
            features = np.hstack([*features])[None]
        return np.concatenate([np.ones((*features.shape[:2], 1)), features], axis=2)

    def baseline(self, past: Floats) -> Floats:
        return past.take(self.averaged, axis=2).sum(axis=2) / max(1, len(self.averaged))


def views_for(
    horizon: int, channels: int, targets: int, rows: int, reach: int, seasons: tuple[int, ...]
) -> list[View]:
    """The views worth trying on `rows` training rows, each with about `reach` rows before it."""
    recent = min(reach, rows // 4 + 1, _RECENT)
    views = [
        *short_views(horizon, reach),
        changes(np.eye(recent), horizon, (slice(1, 17), *_ALL)),
        levels(np.eye(recent), horizon, (slice(17), *_ALL)),
    ]
    # Cycles whose length varies, such as heartbeats, need a finer look at the last two.
    if seasons and recent < (span := min(2 * seasons[0], reach)) <= 2 * _FARTHEST:
        width = -(-span // min(_EVEN_BLOCKS, 2 * recent))
        edges = np.union1d(np.arange(8), np.arange(0, span + width, width))
        views.append(levels(_blocks(edges), horizon))
    for season in seasons:
        seen = max(1, min(2 * reach - season, _PROFILE_ROWS) // season)
        counts = _CYCLES if season == seasons[0] else _OTHER_CYCLES
        views += [_anomalies(season, n, horizon) for n in sorted({min(n, seen) for n in counts})]
    if channels > 1 and channels * targets * horizon <= _MOST_JOINT_WEIGHTS:
        most = max(2, min(recent, min(rows // 8, _MOST_JOINT_FEATURES) // channels))
        joint = [levels(np.eye(count), horizon) for count in sorted({min(most, 4), most})]
        joint.append(changes(_growing_blocks(_RECENT)[:, :most], horizon, (slice(1, None),)))
        views += [view._replace(joint=True) for view in joint]
    return views


def short_views(horizon: int, reach: int) -> list[View]:
    """Two views with few features. The first choice of the first is the last value itself."""
    blocks = _growing_blocks(min(reach, _FARTHEST))
    return [
        changes(blocks, horizon, (slice(0), slice(1), slice(1, 4), slice(1, None), *_ALL)),
        levels(blocks, horizon, (slice(1), slice(2), *_ALL)),
    ]


def levels(features: Floats, horizon: int, choices: tuple[slice, ...] = _ALL) -> View:
    """Values as they are, for a signal that returns to its mean."""
    return _view(features, np.zeros((0, horizon), np.int64), choices)


def changes(features: Floats, horizon: int, choices: tuple[slice, ...]) -> View:
    """Values less the last one, which is the baseline, for a signal that drifts."""
    differences = (features - np.eye(len(features), 1))[:, 1:]
    return _view(differences, np.zeros((1, horizon), np.int64), choices)


def last_season_lags(season: int, horizon: int) -> Integers:
    """For each lead, the lag of the latest row at the same point of the season."""
    return -np.arange(1, horizon + 1) % season


def _anomalies(season: int, cycles: int, horizon: int) -> View:
    """Values less their profile: the mean of the last `cycles` seasons, and the baseline."""
    recent, backs = _growing_blocks(min(season, _RECENT)), season * np.arange(cycles)
    features = np.pad(recent, ((0, cycles * season), (0, 0)))
    for back in backs + season:
        features[back : back + len(recent)] -= recent / cycles
    profile = backs[:, None] + last_season_lags(season, horizon)
    return _view(features, profile, (slice(0), slice(1, None), *_ALL), season)


def _growing_blocks(reach: int) -> Floats:
    """Blocks that are single rows at first, and grow with the lag."""
    edges = (1.4 ** np.arange(20)).round().astype(np.int64).clip(max=reach)
    return _blocks(np.union1d([0], edges))


def _blocks(edges: Integers) -> Floats:
    """The features that are the means of the lags between consecutive `edges`."""
    lags = np.arange(edges[-1])[:, None]
    return ((edges[:-1] <= lags) & (lags < edges[1:])) / np.diff(edges)


def _view(
    features: Floats, baseline: Integers, choices: tuple[slice, ...], season: int = 1
) -> View:
    """Keep only the lags that the features or the baseline read."""
    lags = np.union1d(np.flatnonzero(features.any(axis=1)), baseline)
    return View(lags, features[lags], np.searchsorted(lags, baseline), choices, season)
