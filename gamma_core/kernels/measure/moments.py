"""What each unit says about the signal before and after the steps that it wins.

`x` and `baseline` are float64 (time, channel); `winners`, `starts` and `offsets` are int64. The
target at step n and offset o is x[n + o] − baseline[n]: o < 0 is a lag and o > 0 a lead. Targets
never cross a sequence, and the first `skip` steps of each sequence are left out.
"""

import numpy as np

from gamma_core.kernels.jit import inline, kernel


@inline
def _reach(offsets: np.ndarray, n: int, start: int, stop: int) -> tuple[int, int]:
    """The span of the monotonic `offsets` that stays inside the sequence from step n."""
    first, last = 0, len(offsets)
    while first < last and not start <= n + offsets[first] < stop:
        first += 1
    while first < last and not start <= n + offsets[last - 1] < stop:
        last -= 1
    return first, last


@kernel
def residual_sums(
    x: np.ndarray,
    baseline: np.ndarray,
    winners: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    skip: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per unit: the count, sum and sum of squares of target − table[winner, channel, offset].

    Counts are (unit, offset), and the sums (unit, channel, offset) like `table`.
    """
    counts = np.zeros((len(table), len(offsets)), np.int64)
    sums, squares = np.zeros(table.shape), np.zeros(table.shape)
    for sequence in range(len(starts) - 1):
        start, stop = starts[sequence], starts[sequence + 1]
        for n in range(start + skip, stop):
            # Unsigned indices spare numba's test for negative ones.
            unit = np.uint64(winners[n])
            first, last = _reach(offsets, n, start, stop)
            for o in range(np.uint64(first), np.uint64(last)):
                counts[unit, o] += 1
            for channel in range(x.shape[1]):
                level = baseline[n, channel]
                for o in range(np.uint64(first), np.uint64(last)):
                    target = x[np.uint64(n + offsets[o]), channel] - level
                    residual = target - table[unit, channel, o]
                    sums[unit, channel, o] += residual
                    squares[unit, channel, o] += residual * residual
    return counts, sums, squares


def unit_moments(
    x: np.ndarray,
    baseline: np.ndarray,
    winners: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    n_units: int,
    skip: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's count (unit, offset), and its targets' mean and population standard deviation.

    The last two are (unit, offset, channel). Where a unit has no target it gets those of all units
    together, and where no unit has one, NaN. `offsets` must rise or fall.
    """
    zeros = np.zeros((n_units, x.shape[1], len(offsets)))
    counts, sums, _ = residual_sums(x, baseline, winners, starts, offsets, zeros, skip)
    hits = counts[:, None]
    divisor, total = np.maximum(hits, 1), hits.sum(axis=0)
    with np.errstate(invalid="ignore"):
        overall = sums.sum(axis=0) / total
        means = np.where(hits, sums / divisor, overall)
        # A second pass, about the means, loses no digits to a large offset.
        squares = residual_sums(x, baseline, winners, starts, offsets, means, skip)[2]
        pooled = (squares + hits * (means - overall) ** 2).sum(axis=0) / total
    spreads = np.sqrt(np.where(hits, squares / divisor, pooled))
    return counts, means.transpose(0, 2, 1), spreads.transpose(0, 2, 1)
