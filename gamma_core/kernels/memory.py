"""The gamma memory: the context that a step is matched with (equation 2 of the gamma paper).

Kernels hold tap k multiplied by √α_k, so that the paper's weighted distance is a plain Euclidean
one. `Memory` carries those gains, and the context's coefficients in that space.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd import Pointer, address, fma


class Memory(NamedTuple):
    channels: int
    beta: Any
    gain: NDArray[Any]  # √α of each component
    carry: NDArray[Any]  # (1 − β) √(α_k / α_{k−1}) of each component


def even_weights(order: int) -> NDArray[np.float64]:
    """α of stage 1: half for the sample, half shared among the contexts."""
    return np.array([0.5] + [0.5 / order] * order) if order else np.ones(1)


def falling_weights(order: int) -> NDArray[np.float64]:
    """α of stage 2 and of inference: proportional to K + 1 − k."""
    falling = np.arange(order + 1, 0, -1.0)
    return falling / falling.sum()


def make_memory(
    alpha: NDArray[np.float64],
    beta: float,
    channels: int,
    dtype: type[np.floating[Any]] = np.float32,
) -> Memory:
    gain = np.repeat(np.sqrt(alpha), channels)
    carry = np.zeros_like(gain)
    carry[channels:] = (1 - beta) * gain[channels:] / gain[:-channels]
    return Memory(channels, dtype(beta), gain.astype(dtype), carry.astype(dtype))


@inline
def build_query_from(
    memory: Memory, sample: Pointer, previous: Any, read: Callable[..., float], query: Pointer
) -> None:
    """C_0 = x and C_k = β c_k + (1 − β) c_{k−1}, where c is the previous winner.

    `read(previous, component, is_weight)` gives c, so that training can work it out on the way.
    """
    carry = address(memory.carry, 0)
    for c in range(memory.channels):
        keep_rolled()
        query[c] = memory.gain[0] * sample[c]
    if len(memory.carry) > memory.channels:
        for channel in range(memory.channels):
            lower, c = read(previous, channel, True), channel + memory.channels
            while c < len(memory.carry):
                keep_rolled()
                tap = read(previous, c, False)
                query[c] = fma(memory.beta, tap, carry[c] * lower)
                lower, c = tap, c + memory.channels


@inline
def build_query(memory: Memory, sample: Pointer, previous: Pointer, query: Pointer) -> None:
    """The same, from the previous winner's taps as they stand."""
    build_query_from(memory, sample, previous, _stored, query)


@inline
def _stored(taps: Pointer, component: int, is_weight: bool) -> float:
    return taps[component]
