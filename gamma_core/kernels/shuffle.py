"""Random visiting orders, from a generator whose state is one integer in an array."""

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd import address

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HALF = np.uint64(32)


def shuffle_state(rng: np.random.Generator) -> NDArray[np.uint64]:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@inline
def shuffle(visits: NDArray[np.int32], state: NDArray[np.uint64]) -> None:
    """Fisher-Yates in place, on the high bits of a 64-bit linear congruential generator."""
    items, bits = address(visits, 0), state[0]
    for last in range(len(visits) - 1, 0, -1):
        bits = bits * _MULTIPLIER + _INCREMENT
        other = np.int64((bits >> _HALF) * np.uint64(last + 1) >> _HALF)
        items[last], items[other] = items[other], items[last]
    state[0] = bits
