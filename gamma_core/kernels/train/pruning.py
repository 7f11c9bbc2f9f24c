"""The search for a winner alone, which leaves units as soon as they are known to be too far."""

import numpy as np

from gamma_core.kernels.distance import NO_KEY, add_components, key_distance, make_keys
from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd.access import Pointer, load
from gamma_core.kernels.simd.vector import (
    Vector,
    least,
    least_tile,
    mask_bits,
    minimum,
    reinterpret,
    splat,
)
from gamma_core.kernels.table import PAIR
from gamma_core.kernels.train.net import Net

_SLACK = np.float32(1.1)


@inline
def search_rest(
    net: Net, measured: tuple[int, int], best: Vector, query: Pointer, last_key: np.uint32
) -> Vector:
    """Add to `best` the lanes outside a `measured` range. Only its least key is then exact.

    The winner is seldom much farther than it was an epoch ago, when it had `last_key`.
    """
    guess = reinterpret(key_distance(last_key) * _SLACK, np.uint32)
    while True:
        found = best
        for first in range(0, net.lanes, PAIR):
            if first < measured[0] or first + PAIR > measured[1]:
                bound = min(guess, least(found)) | net.index_mask
                found = minimum(_keys_unless_beaten(net, first, query, bound), found)
        if least(found) <= guess:
            return found
        guess = NO_KEY


@inline
def _keys_unless_beaten(net: Net, first: int, query: Pointer, bound: np.uint32) -> Vector:
    """The best keys of a pair of tiles. Their sums stop once all of them are past `bound`."""
    distance, components = splat(np.float32(0), PAIR), net.table.shape[1]
    begin, share = 0, max(8, components // 16)
    while begin < components:
        end = min(begin + share, components)
        distance, begin = add_components(distance, net.table, first, query, begin, end), end
        if not mask_bits(least_tile(reinterpret(distance, np.uint32)) <= bound):
            break
    return least_tile(make_keys(distance, load(net.numbers, first, PAIR), net.index_mask))
