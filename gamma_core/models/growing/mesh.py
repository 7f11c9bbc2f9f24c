"""The triangle mesh of Growing Cell Structures. Edges exist only as the triangles' sides."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gamma_core.arrays import Integers

Indices = Integers


def sides(triangles: Indices) -> Indices:
    """Every triangle's three sides as (from, to), in the triangle's own sense."""
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def living(disc: Indices) -> Indices:
    """The triangles that have lost no unit."""
    return disc[(disc >= 0).all(axis=1)]


def edges_of(triangles: Indices) -> Indices:
    """The distinct sides, lower unit first."""
    start, end = sides(triangles).T
    keys = np.sort(np.minimum(start, end) << 32 | np.maximum(start, end))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def graph_of(edges: Indices, n_units: int) -> csr_array:
    start, end = np.concatenate([edges, edges[:, ::-1]]).T.astype(np.int32)
    return csr_array((np.ones(len(start), bool), (start, end)), shape=(n_units, n_units))


class Mesh:
    """A triangulated disc, of which the triangles between living units are the net.

    A removed unit stays in `disc` under a negative number. Its triangles then fill the net's holes
    and gaps, which is what lets `layout` draw the net without crossings.
    """

    def __init__(self, n_units: int = 3) -> None:
        """A strip through the units in their order, every triangle turning the same way."""
        self.disc = np.arange(n_units - 2)[:, None] + np.arange(3)
        self.disc[1::2] = self.disc[1::2, ::-1].copy()
        self.n_units = n_units

    @property
    def triangles(self) -> Indices:
        return living(self.disc)

    def neighbors(self, unit: int) -> Indices:
        """The other corners of the unit's triangles; most appear twice."""
        corners = living(self.disc[self._around(unit)])
        return corners[corners != unit]

    def split(self, q: int, f: int) -> None:
        """Add a unit r on an edge: each triangle (q, f, z) becomes (q, r, z) and (r, f, z)."""
        rows = self._around(q)
        rows = rows[(self.disc[rows] == f).any(axis=1)]
        old, r = self.disc[rows], self.n_units
        self.disc[rows] = np.where(old == f, r, old)
        self.disc = np.concatenate([self.disc, np.where(old == q, r, old)])
        self.n_units += 1

    def survivors(self, unit: int) -> NDArray[np.bool_]:
        """Which units are still in a triangle once `unit`'s triangles are deleted."""
        triangles = self.triangles
        stays = np.zeros(self.n_units, bool)
        stays[triangles[(triangles != unit).all(axis=1)]] = True
        return stays

    def keep(self, stays: NDArray[np.bool_]) -> None:
        """Remove the other units, and number those that stay from 0."""
        numbers = np.where(stays, np.cumsum(stays) - 1, min(self.disc.min(), 0) - np.cumsum(~stays))
        units = self.disc >= 0
        self.disc[units] = numbers[self.disc[units]]
        self.n_units = int(stays.sum())

    def _around(self, unit: int) -> Indices:
        return np.flatnonzero(self.disc == unit) // 3
