"""`stop="topology"`: meshes that grow, are cut and stop by what the data says of them.

A mesh doubles until the data's links leave it in pieces, which is a plateau of Φ for k < 0 once
the weak links are dropped. Each piece then starts a mesh of its own, at its own scale. When none
can be cut, meshes grow until hardly a sample links two of them: the plateau for k > 0.
"""

import numpy as np
from scipy.spatial.distance import cdist

from gamma_core.inputs import Floats, Integers
from gamma_core.kernels.train.growing import Matches, Rule
from gamma_core.models.growing.insertion import CRITERIA, Cells, Urgency
from gamma_core.models.growing.net import GrowingNet
from gamma_core.models.growing.preparing import Points, stretched, without_repeats
from gamma_core.models.growing.valleys import LEAST_SAMPLES, Survey
from gamma_core.models.training_set import TrainingSet

MOST_SAMPLES = 50_000
_LARGEST_TRIAL = 1024  # units; a trial holds dense tables of all their pairs
_SAMPLES_PER_UNIT = 4  # with fewer, CONN is mostly chance
_PASSES_PER_DOUBLING, _CENTRING_ROUNDS = 6, 3
_STRAY_SHARE = 0.01  # of a cluster's samples, which may link to another mesh


class Clustering:
    def __init__(self, cap: int, rule: Rule, rng: np.random.Generator) -> None:
        self.cap, self.rule, self.rng = cap, rule, rng
        self.ran_out_of_units = False

    def meshes(self, samples: Points, epochs: int) -> list[Cells]:
        """One mesh for each cluster, largest first."""
        if len(samples) > MOST_SAMPLES:
            samples = self.rng.choice(samples, MOST_SAMPLES, replace=False)
        found = self._clusters(without_repeats(samples, self.rng))
        clusters, trial_sizes = zip(*sorted(found, key=lambda piece: -len(piece[0])), strict=True)
        counts = np.array([len(points) for points in clusters])
        points, labels = np.concatenate(clusters), np.arange(len(clusters)).repeat(counts)
        nets = [self._triangle(points, CRITERIA["hits"]) for points in clusters]
        sizes, wanted = np.full(len(nets), 3), np.sqrt(counts).astype(int)
        most, strays = np.maximum(counts // _SAMPLES_PER_UNIT, 3), np.ones(len(nets))
        while True:
            extra = np.clip(wanted, sizes, most) - sizes
            if extra.sum() > (room := self.cap - sizes.sum()):
                extra = extra * room // extra.sum()
            for net, size in zip(nets, (sizes + extra).tolist(), strict=True):
                if size > len(net) or size == 3:
                    _grow(net, size, epochs)
            if not extra.any():
                return nets
            sizes += extra
            matches = self._survey(points, np.concatenate([net.units for net in nets]))
            before, strays = (
                strays,
                _stray_shares(matches, labels, np.arange(len(nets)).repeat(sizes)),
            )
            # Links that a mesh finer than the cut's cannot halve are the clusters' own overlap.
            hopeful = (sizes < trial_sizes) | (strays < before / 2)
            wanted = sizes * (1 + (hopeful & (strays > _STRAY_SHARE)))

    def _clusters(self, points: Points) -> list[tuple[Points, int]]:
        """Each cluster's points, and the most units that it had in a trial that cut it out."""
        whole: list[tuple[Points, int]] = []
        waiting = [(points, np.zeros(len(points)))]
        while waiting:
            points, shares = waiting.pop(0)
            pieces, winners = self._cut(points)
            if not pieces.any() and (wider := stretched(points)) is not None:
                pieces, winners = self._cut(wider)
            # Each mesh needs a triangle; pieces past the cap share the last one.
            room = self.cap // 3 - len(whole) - len(waiting)
            self.ran_out_of_units |= bool(pieces.max() >= room)
            pieces = np.minimum(pieces, room - 1)
            if pieces.any():
                shares = np.maximum(shares, 1 / np.bincount(winners)[winners])
                masks = (pieces == piece for piece in range(pieces.max() + 1))
                waiting += [(points[mask], shares[mask]) for mask in masks]
            else:
                whole.append((points, round(shares.sum())))
        return whole

    def _cut(self, points: Points) -> tuple[Integers, Integers]:
        """Each point's piece and winner, in the smallest trial mesh with several; else all 0."""
        most = min(self.cap, _LARGEST_TRIAL, len(points) // _SAMPLES_PER_UNIT)
        net = self._triangle(points, _hits_or_error)
        net.offset = 0.25  # from midway across a gap, a unit would as soon join the other side
        while len(net) < most and len(points) >= 2 * LEAST_SAMPLES:
            _grow(net, min(2 * len(net), most), _PASSES_PER_DOUBLING)
            units = net.units[np.unique(net.survey().winners)]
            if len(units) > 1:
                winners, runners_up, _ = self._survey(points, units)
                groups = Survey(points, units.astype(float), winners, runners_up).groups()
                if groups.any():
                    return groups[winners], winners
        return (np.zeros(len(points), np.int64),) * 2

    def _triangle(self, points: Points, urgency: Urgency) -> Cells:
        data = _static(points)
        return Cells(data, data.draw_units(3, self.rng), self.rule, self.rng, urgency)

    def _survey(self, points: Points, units: Points) -> Matches:
        return GrowingNet(_static(points), units, self.rule, self.rng).survey()


def _hits_or_error(hits: Floats, errors: Floats) -> Floats:
    """CONN can part only clusters of two units or more, be they tight or small and distant."""
    return np.maximum(hits * errors.sum(), errors * hits.sum())


def _static(points: Points) -> TrainingSet:
    return TrainingSet(points, np.array([0, len(points)]), 0, 0.0, None, filtered=True)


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


def _stray_shares(found: Matches, labels: Integers, mesh_of: Integers) -> Floats:
    """The share of each cluster's samples that have a best unit in another's mesh."""
    strays = (mesh_of[found.winners] != labels) | (mesh_of[found.runners_up] != labels)
    return np.bincount(labels, strays) / np.bincount(labels)
