"""The self-organising map: SOM at order 0, MSOM at order 1, and γ-SOM above."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gamma_core.kernels.train.bundle.lattice import make_lattices, train_soms
from gamma_core.kernels.train.lattice import make_lattice, train_som
from gamma_core.models.annealed import AnnealedModel
from gamma_core.models.parameters import SOMParameters
from gamma_core.models.training_set import TrainingSet

_SIDES = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)])
_SIDES_AND_CORNERS = np.array([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c])


class SOM(SOMParameters, AnnealedModel):
    """Units on a grid that move with the winner, h = exp(−Manhattan distance / σ).

    Parameters
    ----------
    shape : (rows, columns), in place of a square `n_units`. Units are numbered row by row.

    The others are those of `NeuralGas`, with the widths as σ.

    Attributes
    ----------
    prototypes_ : (unit, order + 1, channel), holding w, c_1 .. c_K in the input's units.
    shape_ : [rows, columns].
    """

    shape_: list[int]

    @property
    def layout_(self) -> NDArray[np.float64]:
        """Each unit's (column, row) on the grid."""
        return self._places()[:, ::-1].astype(float)

    @property
    def adjacency_(self) -> csr_array:
        """The graph of each unit's four direct neighbours."""
        return self._grid_graph(_SIDES)

    @property
    def near_(self) -> csr_array:
        """The graph with the diagonals too: the max-norm, which Φ(k) uses for k > 0."""
        return self._grid_graph(_SIDES_AND_CORNERS)

    def _with_first_units(self, data: TrainingSet, rng: np.random.Generator) -> TrainingSet:
        self.shape_ = self._checked()["shape"]
        return super()._with_first_units(data, rng)

    def _kernel(self, samples: int, bundled: bool) -> tuple[Callable[..., None], Any]:
        if bundled:
            return train_soms, make_lattices(*self.shape_)
        return train_som, make_lattice(*self.shape_)

    def _places(self) -> NDArray[np.int64]:
        return np.indices(self.shape_).reshape(2, -1).T

    def _grid_graph(self, steps: NDArray[np.int64]) -> csr_array:
        reached = self._places()[:, None] + steps
        inside = ((reached >= 0) & (reached < self.shape_)).all(axis=2)
        neighbours = (reached[inside] @ (self.shape_[1], 1)).astype(np.int32)
        bounds = np.concatenate([[0], inside.sum(axis=1).cumsum()]).astype(np.int32)
        return csr_array((np.ones(len(neighbours), bool), neighbours, bounds), (len(reached),) * 2)
