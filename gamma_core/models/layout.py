"""Drawing a mesh in the plane with no crossing edges, whatever the data's dimension.

With a disc's rim on a circle and every other corner at a weighted mean of its neighbours, no edges
cross, for any positive weights (Tutte's theorem, in Floater's form). The weights are then used to
even out the triangles.
"""

import math

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import splu

from gamma_core.models.inputs import Floats, Integers
from gamma_core.models.mesh import Mesh, sides

_ROUNDS = 12
_HOLE_AREA = 0.5  # of a removed triangle, against one of the net
_MARGIN = 0.12  # between discs, as a share of the largest radius


def lay_out(meshes: list[Mesh]) -> Floats:
    """Coordinates for the units of all `meshes`, whose discs stand side by side in rows."""
    radii = [math.sqrt(mesh.n_units) for mesh in meshes]
    margin = _MARGIN * max(radii)
    width = 2.2 * math.sqrt(sum((radius + margin) ** 2 for radius in radii))
    places, x, top, bottom = [], 0.0, 0.0, 0.0
    for mesh, radius in zip(meshes, radii, strict=True):
        reach = radius + margin
        if x + reach > width:
            x, top = 0.0, bottom
        places.append(radius * _unit_disc(mesh) + (x + reach, top - reach))
        x, bottom = x + 2 * reach, min(bottom, top - 2 * reach)
    return np.concatenate(places)


def signed_areas(places: Floats, triangles: Integers) -> Floats:
    a, b, c = places[triangles.T]
    return ((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]) / 2


def _unit_disc(mesh: Mesh) -> Floats:
    size = mesh.n_units - min(mesh.disc.min(), 0)
    triangles = mesh.disc % size
    start, end = sides(triangles).T
    rim = _rim(start, end)
    places = np.zeros((size, 2))
    angles = np.arange(len(rim)) * (2 * math.pi / len(rim))
    places[rim] = [(math.cos(angle), math.sin(angle)) for angle in angles]
    if len(rim) == size:
        return places[: mesh.n_units]

    # Around an inner corner, each neighbour is the end of exactly one side.
    inner = ~np.isin(start, rim)
    start, end = start[inner], end[inner]
    wanted = np.where((mesh.disc >= 0).all(axis=1), 1, _HOLE_AREA)
    wanted_around = np.bincount(triangles.ravel(), wanted.repeat(3))
    pull, fixed = np.ones(size), places.copy()
    for _ in range(_ROUNDS):
        shares = pull[end] / np.bincount(start, pull[end])[start]
        means = csr_array((shares, (start, end)), shape=(size, size))
        places = splu((eye_array(size) - means).tocsc()).solve(fixed)
        # A corner with too much room pulls its neighbours closer.
        areas = np.abs(signed_areas(places, triangles))
        room = np.bincount(triangles.ravel(), areas.repeat(3)) / wanted_around
        pull *= np.sqrt(np.clip(room * wanted.sum() / areas.sum(), 0.25, 4))
    return places[: mesh.n_units]


def _rim(start: Integers, end: Integers) -> list[int]:
    """The corners along the sides that have no twin, in order."""
    alone = ~np.isin(start << 32 | end, end << 32 | start)
    following = dict(zip(start[alone].tolist(), end[alone].tolist(), strict=True))
    rim = [min(following)]
    while len(rim) < len(following):
        rim.append(following[rim[-1]])
    return rim
