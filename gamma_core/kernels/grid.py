"""The SOM's neighbourhood: h = exp(−Manhattan distance on the grid / σ).

Units lie row by row. The difference of two units' numbers gives their grid distance, once it is
known which has the greater column: so h is one of two tables, read at that difference.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import helper, inline, kernel
from gamma_core.kernels.lessons import Lessons
from gamma_core.kernels.memory import Memory
from gamma_core.kernels.schedule import Stage
from gamma_core.kernels.simd import Vector, address, load, where
from gamma_core.kernels.table import PANEL, aligned, panels_for
from gamma_core.kernels.training import Net, Update, train_epochs

_WORTH_SKIPPING = 600  # numbers left unmoved that pay for the mispredicted branches


class Grid(NamedTuple):
    rows: int
    columns: int
    column: NDArray[np.int32]  # of each unit
    centre: int  # where the tables hold the winner itself
    right: NDArray[np.float32]  # h for units in the winner's column or beyond
    left: NDArray[np.float32]  # h for the others
    reach: NDArray[np.int64]  # the grid distance from which the tables are zero


def make_grid(rows: int, columns: int) -> Grid:
    n_units = rows * columns
    column = aligned((n_units + PANEL,), np.int32, 0)
    column[:n_units] = np.arange(n_units) % columns
    right, left = np.zeros((2, 2 * n_units + PANEL), np.float32)
    return Grid(rows, columns, column, n_units, right, left, np.zeros(1, np.int64))


@helper
def _resize(grid: Grid, net: Net, reach: int) -> None:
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
def _remember(grid: Grid, panel: int, keys: Vector) -> None:
    """A grid needs only the winner."""


@inline
def _gather(grid: Grid, net: Net, update: Update, winner: int, reach: int) -> tuple[int, int]:
    span = (reach - 1) * grid.columns
    if (net.n_units - 2 * span - PANEL // 2) * net.table.shape[1] < _WORTH_SKIPPING:
        return 0, len(net.table)
    return panels_for(winner - span + 1) - 1, panels_for(winner + span + 1)


@inline
def _pull(grid: Grid, winner: int, panel: int) -> Vector:
    at = grid.centre + panel * PANEL - winner
    beyond = load(grid.column, panel * PANEL, PANEL) >= address(grid.column, winner)[0]
    return where(beyond, load(grid.right, at, PANEL), load(grid.left, at, PANEL))


@kernel
def train_som(
    net: Net, memory: Memory, lessons: Lessons, stage: Stage, epochs: tuple[int, int], grid: Grid
) -> None:
    train_epochs(net, memory, lessons, stage, epochs, grid, _resize, _remember, _gather, _pull)
