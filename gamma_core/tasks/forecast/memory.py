"""States: the taps of a gamma memory, turned into a few axes that carry the most of the past."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from gamma_core.arrays import Floats

LONGEST_WINDOW = 2048
_MOST_AXES = 15  # a quadratic on these has 136 terms
_RANK = 1e-14  # directions with a smaller share of the variance are rounding


class Axes(NamedTuple):
    """Matrices that act on a window of rows, oldest first, flattened from (channel, time)."""

    whitened: Floats  # to all the taps, uncorrelated and of unit variance, in order of strength
    strengths: Floats  # of the first few: how much of the recent signal each recalls, from 1 down


def gamma_filter(order: int, beta: float) -> Floats:
    """(time, tap): the weight of each row of a window, oldest first, in each of the K + 1 taps.

    Tap 0 is the signal, and c_k(t) = β c_k(t − 1) + (1 − β) c_{k−1}(t − 1). The window ends three
    standard deviations beyond the last tap's depth, K / (1 − β).
    """
    length = min(int((order + 3 * np.sqrt(order * beta)) / (1 - beta)) + 1, LONGEST_WINDOW)
    responses = [np.eye(1, length)[0]]
    for _ in range(order):
        responses.append(lfilter([0, 1 - beta], [1, -beta], responses[-1]))
    return np.transpose(responses)[::-1]


def find_axes(windows: Floats, order: int, beta: float) -> Axes:
    """The axes for training `windows`, (row, channel, time)."""
    rows, channels, _ = windows.shape
    gamma = gamma_filter(order, beta)
    taps = (windows.reshape(rows * channels, -1) @ gamma).reshape(rows, -1)
    variances, directions = np.linalg.eigh(taps.T @ taps / rows)
    variances = variances.clip(_RANK**2)  # windows may hold nothing at all
    real = variances > _RANK * variances[-1]
    whiten = directions[:, real] / np.sqrt(variances[real])
    recent = windows[..., -int(order / (1 - beta)) - 1 :].reshape(rows, -1)
    turn, strengths, _ = np.linalg.svd(whiten.T @ (taps.T @ recent), full_matrices=False)
    strengths = strengths[: min(order + channels, _MOST_AXES)].clip(_RANK**2)
    whitened = (gamma @ (whiten @ turn).reshape(channels, order + 1, -1)).reshape(-1, turn.shape[1])
    return Axes(whitened, (strengths / strengths[0]).clip(_RANK))
