"""How many rows it takes to see what a signal is doing."""

import numpy as np

from gamma_core.arrays import Floats
from gamma_core.tasks.history import History
from gamma_core.tasks.seasons import find_seasons

WINDOW = 32  # rows, unless the signal is slow or short
_LEAST_WINDOW, _LEAST_WINDOWS = 4, 16
_SWINGS_PER_WINDOW = 6
# Successive changes correlate at −0.5 in noise, at 0.25 in a random walk, and near 1 in a swing.
_SMOOTH = 0.4
_MOST_PROBES = 20_000
_LEAST_BEATS = 64


def find_window(signal: Floats) -> int:
    """The window in rows: about a cycle of the signal's strongest smooth swing, or a beat."""
    window = max(_SWINGS_PER_WINDOW * _swing(signal), WINDOW)
    window = _beat(signal, window) or window
    return max(min(window, len(signal) // _LEAST_WINDOWS), _LEAST_WINDOW)


def _beat(signal: Floats, window: int) -> int:
    """The length of a cycle of sharp spikes, such as a heartbeat, or 0.

    A `window` sees only one phase of it at a time, yet it is too short to hold two regimes.
    """
    least, most = 4 * window, min(16 * window, len(signal) // _LEAST_BEATS)
    if least >= most:
        return 0
    seasons = find_seasons(History(signal.T, np.array([0, len(signal)])))
    return seasons[0] if seasons and least < seasons[0] < most else 0


def _swing(signal: Floats) -> int:
    """The span at which block means most keep moving the same way: a sixth of a sine's period.

    Jumps between levels are not smooth at any span, so a regime is not taken for a swing.
    """
    sums, strongest, best = signal.cumsum(axis=0), 0.0, 1
    for power in np.arange(3, np.log2(len(signal) / 32), 0.5):
        span = round(2**power)
        rows = np.arange(0, len(sums) - 3 * span, 1 + len(sums) // _MOST_PROBES)
        changes = np.diff([sums[rows + n * span] for n in range(4)], 2, axis=0) / span
        changes -= changes.mean(axis=1, keepdims=True)
        strength = np.mean(changes[0] * changes[1])
        if strength > max(strongest, _SMOOTH * np.mean(changes**2)):
            strongest, best = strength, span
    return best
