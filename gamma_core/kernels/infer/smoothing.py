"""A trailing mean that can be continued chunk by chunk."""

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.jit import kernel

Floats = NDArray[np.float64]


@kernel
def trailing_mean(x: Floats, starts: NDArray[np.int64], state: Floats, seen: int) -> Floats:
    """The mean of the last `len(state) − 2` rows of a sequence, or of as many as it has had.

    The first sequence had `seen` rows before. A window is the end of one block of rows plus the
    start of the next, so nothing is ever subtracted and a spike leaves no rounding error behind.
    """
    window = len(state) - 2
    block, head, origin = state[:window], state[window], state[window + 1]
    means = np.empty_like(x)
    for sequence in range(len(starts) - 1):
        at = seen % window
        for n in range(starts[sequence], starts[sequence + 1]):
            for c in range(x.shape[1]):
                if seen == 0:
                    origin[c] = x[n, c]  # keeps a constant channel exactly constant
                block[at, c] = x[n, c] - origin[c]
                head[c] = block[at, c] + (head[c] if at else 0.0)
                tail = block[at + 1, c] if seen >= window and at + 1 < window else 0.0
                means[n, c] = origin[c] + (head[c] + tail) / min(seen + 1, window)
            seen, at = seen + 1, at + 1
            if at == window:
                at = 0
                for row in range(window - 2, -1, -1):
                    for c in range(x.shape[1]):
                        block[row, c] += block[row + 1, c]
        seen = 0
    return means
