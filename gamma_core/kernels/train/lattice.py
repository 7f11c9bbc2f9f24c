"""The SOM's neighbourhood: h = exp(−Manhattan distance on the grid / σ).

Units lie row by row. The difference of two units' numbers gives their grid distance, once it is
known which has the greater column: so h is one of two tables, read at that difference.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.jit import helper, inline, kernel
from gamma_core.kernels.simd.access import address, load
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled
from gamma_core.kernels.simd.vector import Vector, where
from gamma_core.kernels.table import aligned
from gamma_core.kernels.train.loop import Training, choose_expecting, train_epochs
from gamma_core.kernels.train.net import BLOCK, Net
from gamma_core.kernels.update import Update, nudge

_WORTH_SKIPPING = 200  # numbers left unmoved that pay for the mispredicted branches


class Lattice(NamedTuple):
    rows: int
    columns: int
    column: NDArray[np.int32]  # of each unit
    centre: int  # where the tables hold the winner itself
    right: NDArray[np.float32]  # h for units in the winner's column or beyond
    left: NDArray[np.float32]  # h for the others
    reach: NDArray[np.int64]  # the grid distance from which the tables are zero
    ranks: bool = False


def make_lattice(rows: int, columns: int) -> Lattice:
    n_units = rows * columns
    column = aligned((n_units + TILE,), np.int32, 0)
    column[:n_units] = np.arange(n_units) % columns
    right, left = np.zeros((2, 2 * n_units + TILE), np.float32)
    return Lattice(rows, columns, column, n_units, right, left, np.zeros(1, np.int64))


@helper
def _resize(grid: Lattice, net: Net, reach: int) -> None:
    falloff, right, left = address(net.falloff, 0), address(grid.right, 0), address(grid.left, 0)
    stale, grid.reach[0] = max(reach, grid.reach[0]), reach
    for down in range(min(grid.rows, stale)):
        above, below = grid.centre - down * grid.columns, grid.centre + down * grid.columns
        for across in range(min(grid.columns, stale - down)):
            keep_rolled()
            pull = falloff[down + across] if down + across < reach else np.float32(0)
            right[above + across] = right[below + across] = pull
            left[above - across] = left[below - across] = pull


@inline
def _gather(grid: Lattice, net: Net, update: Update, reach: int) -> tuple[int, int]:
    if reach == 1:
        nudge(net.table, update, update.winner, np.float32(1))
        return 0, 0
    span = (reach - 1) * grid.columns
    if (net.n_units - 2 * span - BLOCK // 2) * net.table.shape[1] < _WORTH_SKIPPING:
        return 0, net.n_units
    low, high = (update.winner - span) & -TILE, (update.winner + span + TILE) & -TILE
    return max(low, 0), min(high, net.n_units)


@inline
def _pull(grid: Lattice, update: Update, first: int, lanes: Vector) -> Vector:
    at = grid.centre + first - update.winner
    beyond = load(grid.column, first, lanes) >= address(grid.column, update.winner)[0]
    return where(beyond, load(grid.right, at, lanes), load(grid.left, at, lanes))


@inline
def remember(grid: Any, first: int, keys: Vector) -> None:
    """A grid needs only the winner."""


@kernel
def train_som(training: Training, grid: Lattice) -> None:
    train_epochs(training, grid, choose_expecting, _resize, _gather, _pull, remember)
