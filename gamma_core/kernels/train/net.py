"""What training changes: the units of one SOM or neural gas, or of a bundle of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Integers, Singles
from gamma_core.kernels.distance import index_mask_for
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.table import aligned, from_table, to_table
from gamma_core.kernels.train.bundle.lanes import side_by_side

BLOCK = 4 * TILE  # lanes that a pass takes at once
WIDE = 32  # components
_MANY = 1_000  # units


class Net(NamedTuple):
    table: Singles
    n_units: int
    lanes: int  # in use: one for each unit of each fit
    prunes: bool  # whether units are wide or many enough for `pruning` to pay
    numbers: NDArray[np.uint32]  # of the unit in each lane
    tiles: Integers  # room for a list of them
    index_mask: np.uint32
    falloff: Singles  # h at each grid distance or rank
    taps: NDArray[Any]  # room for two queries, then the zero taps that start a sequence


def make_net(units: Singles) -> Net:
    """From (fit, unit, component)."""
    fits, n_units, components = units.shape
    table = to_table(units.swapaxes(0, 1).reshape(-1, components), np.float32)
    numbers = np.arange(len(table) * TILE) // fits
    return Net(
        table,
        n_units,
        n_units * fits,
        fits == 1 and (components >= WIDE or (components > 2 and n_units >= _MANY)),
        aligned(numbers.shape, np.uint32, numbers),
        np.empty(len(table), np.int64),
        index_mask_for(n_units),
        np.zeros(n_units, np.float32),
        side_by_side([np.zeros(3 * components, np.float32)] * fits),
    )


def units_of(net: Net) -> Singles:
    """As (fit, unit, component)."""
    units = from_table(net.table, net.lanes)
    return units.reshape(net.n_units, -1, units.shape[1]).swapaxes(0, 1)
