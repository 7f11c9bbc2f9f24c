"""Starting units on the plane of the data's first two principal components."""

import numpy as np

from gamma_core.arrays import Floats, Singles
from gamma_core.kernels.linear import product

_ROUNDS = 6


def on_principal_plane(samples: Singles, places: Floats) -> Singles:
    """Lay `places` (unit, 2) on the plane, their longer side along the first component.

    Along each component, the units get the spread of the samples.
    """
    mean = samples.mean(axis=0, dtype=float)
    spread = places.std(axis=0)
    standard = (places - places.mean(axis=0)) / np.where(spread > 0, spread, 1)
    along = np.ascontiguousarray(standard[:, np.argsort(-spread, kind="stable")])
    return (mean + product(along, _components(samples - mean))).astype(np.float32)


def _components(centred: Floats) -> Floats:
    """The first two, each as long as its standard deviation, by orthogonal iteration.

    LAPACK would round differently on each CPU.
    """
    across = np.ascontiguousarray(centred.T)
    scores = np.random.default_rng(0).random((2, len(centred))) - 0.5
    for _ in range(_ROUNDS):
        axes = product(scores, centred)
        axes[0] /= np.sqrt(np.square(axes[0]).sum()) or 1
        whole = np.sqrt(np.square(axes[1]).sum())
        axes[1] -= (axes[0] * axes[1]).sum() * axes[0]
        rest = np.sqrt(np.square(axes[1]).sum())
        axes[1] /= rest if rest > 1e-9 * whole else np.inf  # data on a line has no second
        scores = product(axes, across)
    return axes * np.sqrt(np.square(scores).mean(axis=1, keepdims=True))
