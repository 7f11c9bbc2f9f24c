"""The training samples, and the order in which an epoch presents them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd import address

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HALF = np.uint64(32)


class Lessons(NamedTuple):
    samples: NDArray[np.float32]  # (time, channel), centred, so a sequence starts from zero taps
    opens: NDArray[np.uint8]  # 1 where a sample starts a sequence
    visits: NDArray[np.int32]  # the order of presentation, which a model without memory shuffles
    winners: NDArray[np.int32]  # each sample's in the last epoch, a good guess at the next
    random_bits: NDArray[np.uint64]


def make_lessons(
    samples: NDArray[np.float32], starts: NDArray[np.int64], rng: np.random.Generator
) -> Lessons:
    opens = np.zeros(len(samples), np.uint8)
    opens[starts[:-1]] = 1
    visits = np.arange(len(samples), dtype=np.int32)
    bits = rng.integers(2**64, size=1, dtype=np.uint64)
    return Lessons(samples, opens, visits, np.zeros_like(visits), bits)


@inline
def shuffle(lessons: Lessons) -> None:
    """Fisher-Yates in place, on the high bits of a 64-bit linear congruential generator."""
    visits, bits = address(lessons.visits, 0), lessons.random_bits[0]
    for last in range(len(lessons.visits) - 1, 0, -1):
        keep_rolled()
        bits = bits * _MULTIPLIER + _INCREMENT
        other = np.int64((bits >> _HALF) * np.uint64(last + 1) >> _HALF)
        visits[last], visits[other] = visits[other], visits[last]
    lessons.random_bits[0] = bits
