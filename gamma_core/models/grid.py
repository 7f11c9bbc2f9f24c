"""A SOM's grid: where its units lie, and how far apart they are."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gamma_core.arrays import Floats, Integers

_AROUND = np.array([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c])


class MapGrid(NamedTuple):
    """Units are numbered row by row. A hexagonal grid's odd rows lie half a unit to the right."""

    rows: int
    columns: int
    hexagonal: bool = False
    toroidal: bool = False

    @property
    def row_height(self) -> float:
        return math.sqrt(0.75) if self.hexagonal else 1.0

    @property
    def extent(self) -> Floats:
        """The (width, height) after which a torus repeats."""
        return np.array([self.columns, self.rows * self.row_height])

    def places(self) -> Floats:
        """Each unit's (x, y), with neighbours 1 apart."""
        row, column = self._indices()
        return np.column_stack([column + self.hexagonal * (row % 2) / 2, row * self.row_height])

    def steps(self, row: Integers | int, down: Integers, across: Integers) -> Integers:
        """The fewest steps from a unit in `row` to the one `down` rows and `across` columns on."""
        dy, dx = abs(down), abs(across + self.hexagonal * ((row + down) % 2 - row % 2) / 2)
        if self.toroidal:
            dy, dx = np.minimum(dy, self.rows - dy), np.minimum(dx, self.columns - dx)
        # Each step between hexagonal rows also goes half a column.
        return (dy + np.maximum(dx - self.hexagonal * dy / 2, 0)).astype(np.int64)

    def graph(self, diagonals: bool = False) -> csr_array:
        """Each unit's direct neighbours. Only a rectangular grid has `diagonals`."""
        row, column = (index[:, None] for index in self._indices())
        to_row, to_column = row + _AROUND[:, 0], column + _AROUND[:, 1]
        if self.toroidal:
            to_row, to_column = to_row % self.rows, to_column % self.columns
        steps = self.steps(row, to_row - row, to_column - column)
        joined = (steps > 0) & (steps <= (2 if diagonals and not self.hexagonal else 1))
        joined &= (
            (to_row >= 0) & (to_row < self.rows) & (to_column >= 0) & (to_column < self.columns)
        )
        ends = np.nonzero(joined)[0], (to_row * self.columns + to_column)[joined]
        return csr_array((joined[joined], np.array(ends, np.int32)), (len(row),) * 2)

    def _indices(self) -> tuple[Integers, Integers]:
        return np.divmod(np.arange(self.rows * self.columns), self.columns)
