"""A trailing mean that can be continued chunk by chunk."""

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.kernels.jit import kernel
from gamma_core.kernels.linear import copy
from gamma_core.kernels.simd.access import address
from gamma_core.kernels.simd.hints import keep_rolled


@kernel
def trailing_mean(x: Floats, starts: Integers, state: Floats, seen: int) -> Floats:
    """The mean of the last `len(state) − 2` rows of a sequence, or of as many as it has had.

    The first sequence had `seen` rows before. A window is the end of one block of rows plus the
    start of the next, so nothing is ever subtracted and a spike leaves no rounding error behind.
    """
    window, channels = len(state) - 2, x.shape[1]
    head, origin = address(state, window * channels), address(state, (window + 1) * channels)
    means = np.empty_like(x)
    for sequence in range(len(starts) - 1):
        at = seen % window
        for n in range(starts[sequence], starts[sequence + 1]):
            row, mean = address(x, n * channels), address(means, n * channels)
            block, count = address(state, at * channels), min(seen + 1, window)
            has_tail = seen >= window and at + 1 < window
            if seen == 0:
                copy(origin, row, channels)  # keeps a constant channel exactly constant
            for c in range(channels):
                keep_rolled()
                value = row[c] - origin[c]
                total = value + (head[c] if at else 0.0)
                block[c], head[c] = value, total
                mean[c] = origin[c] + (total + (block[channels + c] if has_tail else 0.0)) / count
            seen, at = seen + 1, at + 1
            if at == window:
                at, block = 0, address(state, 0)
                for place in range((window - 1) * channels - 1, -1, -1):
                    keep_rolled()
                    block[place] += block[place + channels]
        seen = 0
    return means
