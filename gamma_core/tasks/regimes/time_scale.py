"""How many rows it takes to see what a signal is doing."""

import numpy as np

from gamma_core.inputs import Floats

WINDOW = 32  # rows, unless the signal is slow or short
_LEAST_WINDOW, _LEAST_WINDOWS = 4, 16
_SWINGS_PER_WINDOW = 6
# Successive changes correlate at −0.5 in noise, at 0.25 in a random walk, and near 1 in a swing.
_SMOOTH = 0.4
_MOST_PROBES = 20_000


def find_window(signal: Floats) -> int:
    """The window in rows: about a cycle of the signal's strongest smooth swing."""
    window = max(_SWINGS_PER_WINDOW * _swing(signal), WINDOW)
    return max(min(window, len(signal) // _LEAST_WINDOWS), _LEAST_WINDOW)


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
