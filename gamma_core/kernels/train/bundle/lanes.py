"""Sixteen fits side by side, one in each lane, so that none waits for its own last step.

Where one fit has a number, a bundle has a tile: for its sample, each tap, its β and its winner.
In its table a tile holds one unit of every fit. The training loop is the same for both, and so
is each fit's result, to the bit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.table import aligned


def side_by_side(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One fit's array as it is or, for a bundle's, an array of the same shape that holds tiles."""
    if len(arrays) == 1:
        return arrays[0]
    lanes = aligned((*arrays[0].shape, TILE), arrays[0].dtype, 0)
    np.stack(arrays, axis=-1, out=lanes)
    return lanes.view([("lanes", lanes.dtype, TILE)])[..., 0]
