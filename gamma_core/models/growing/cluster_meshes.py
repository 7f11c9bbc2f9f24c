"""`stop="topology"`: one mesh for each cluster, as fine as it takes to keep them apart."""

import numpy as np
from scipy.spatial.distance import cdist

from gamma_core.arrays import Floats, Integers
from gamma_core.kernels.train.growing import Rule
from gamma_core.models.growing.insertion import CRITERIA, Cells
from gamma_core.models.growing.net import GrowingNet
from gamma_core.models.training_set import TrainingSet

_POINTS_PER_UNIT = 3
_CENTRING_ROUNDS = 3
_STRAY_SHARE = 0.01


def grow_meshes(
    points: Floats, labels: Integers, cap: int, epochs: int, rule: Rule, rng: np.random.Generator
) -> list[Cells]:
    """A mesh gets √points units, and doubles while it trades over 1% of them with other meshes."""
    counts = np.bincount(labels)
    clusters = [_static(points[labels == cluster]) for cluster in range(len(counts))]
    nets = [Cells(own, own.draw_units(3, rng), rule, rng, CRITERIA["hits"]) for own in clusters]
    sizes, wanted = np.full(len(nets), 3), np.sqrt(counts).astype(int)
    while True:
        extra = np.clip(wanted, sizes, np.maximum(counts // _POINTS_PER_UNIT, 3)) - sizes
        if extra.sum() > (room := cap - sizes.sum()):
            extra = extra * room // extra.sum()
        for net, size in zip(nets, (sizes + extra).tolist(), strict=True):
            if size > len(net) or size == 3:
                _grow(net, size, epochs)
        if not extra.any():
            return nets
        sizes += extra
        whole = GrowingNet(_static(points), np.concatenate([net.units for net in nets]), rule, rng)
        won = np.arange(len(nets)).repeat(sizes)[whole.survey().winners]
        strays = np.bincount(np.append(labels, won), np.tile(won != labels, 2))
        wanted = sizes * (1 + (strays > _STRAY_SHARE * counts))


def _static(points: Floats) -> TrainingSet:
    return TrainingSet(
        points.astype(np.float32), np.array([0, len(points)]), 0, 0.0, None, filtered=True
    )


def _grow(net: Cells, n_units: int, epochs: int) -> None:
    """Grow, then centre each unit on its samples. One without any moves onto the nearest.

    Left in a gap, it would link the two sides, or take another cluster's samples.
    """
    net.grow(n_units, epochs)
    points = net.samples.values
    for _ in range(_CENTRING_ROUNDS):
        winners = net.survey().winners
        hits = np.bincount(winners, minlength=len(net))
        sums = np.column_stack([np.bincount(winners, column, len(net)) for column in points.T])
        net.units[hits > 0] = sums[hits > 0] / hits[hits > 0, None]
        for unit in np.flatnonzero(hits == 0):
            net.units[unit] = points[cdist(net.units[unit, None], points).argmin()]
