"""One step's update, applied to the winner alone, to single units or to a block of them."""

from typing import Any, NamedTuple

import numpy as np

from gamma_core.arrays import Singles
from gamma_core.kernels.distance import add_squared_gap
from gamma_core.kernels.jit import inline
from gamma_core.kernels.simd.access import Pointer, element, load, load_apart, store, store_apart
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled
from gamma_core.kernels.simd.vector import Vector, lane_numbers, splat, where
from gamma_core.kernels.table import moved, offset_of, unit_of


class Update(NamedTuple):
    """What the current step moves units towards, and how fast."""

    row: Any  # of the sample
    winner: Any  # its lane in the table
    query: Pointer
    channels: int
    weight_rate: np.float32
    context_rate: np.float32


@inline
def winner_ahead(ahead: tuple[Singles, Update], component: int, is_weight: bool) -> Any:
    """What a component of the winner will be once it has moved."""
    table, update = ahead
    value = element(table, offset_of(table, update.winner) + component * TILE)
    rate = update.weight_rate if is_weight else update.context_rate
    return moved(value, update.query[component], rate)


@inline
def nudge(table: Singles, update: Update, unit: int, pull: np.float32) -> None:
    """Move one unit, for steps that move too few to be worth a pass over the table."""
    # A whole tile is written, since reading one back after a scalar write stalls the CPU.
    is_unit = lane_numbers(splat(np.int32(0), TILE)) == unit & (TILE - 1)
    move_tile(table, update, unit & -TILE, where(is_unit, splat(pull, TILE), 0))


@inline
def move_tile(table: Singles, update: Update, lanes: Any, pull: Vector) -> None:
    """Move sixteen of the table's lanes: `lanes` is the first of a tile, or a vector of any."""
    at = offset_of(table, lanes)
    step, begin = pull * update.weight_rate, 0
    for end in (update.channels, table.shape[1]):
        for c in range(begin, end):
            keep_rolled()
            store(table, at, moved(load(table, at, TILE), update.query[c], step))
            at = at + TILE
        step, begin = pull * update.context_rate, end


@inline
def move_block(
    table: Singles, update: Update, first: int, pull: Vector, following: Pointer
) -> Vector:
    """Move the lanes from `first` on, and return their distances to the following query."""
    values, stride = unit_of(table, first), table.shape[1] * TILE
    distance = splat(np.float32(0), pull)
    step, begin = pull * update.weight_rate, 0
    for end in (update.channels, table.shape[1]):
        for c in range(begin, end):
            keep_rolled()
            value = moved(load_apart(values, c * TILE, pull, stride), update.query[c], step)
            store_apart(values, c * TILE, value, stride)
            distance = add_squared_gap(distance, following[c], value)
        step, begin = pull * update.context_rate, end
    return distance
