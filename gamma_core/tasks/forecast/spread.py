"""A forecast's spread: its error on held-out rows, scaled by a cue to how hard each row is."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from gamma_core.arrays import Floats
from gamma_core.storage import storable
from gamma_core.tasks.forecast.scoring import TINY, rms

_COVERAGE = 0.95  # of held-out values lie within two spreads
_STEADY = 0.1  # the least part of a typical spread that no cue takes away


@storable
class SpreadModel(NamedTuple):
    steady: Floats  # (target, 1, lead)
    slopes: Floats  # (cue, target, 1, lead)

    def given(self, *cues: Floats) -> Floats:
        return self.steady + sum(slope * cue for slope, cue in zip(self.slopes, cues, strict=True))

    def up_to(self, steps: int) -> "SpreadModel":
        return SpreadModel(self.steady[..., :steps], self.slopes[..., :steps])


def fit_spread(errors: Floats, *cues: Floats) -> SpreadModel:
    """Regress the size of held-out errors on cues, each (target, row, lead) or (target, row, 1)."""
    size = rms(errors)
    relative = abs(errors) / size
    typical = np.array([np.broadcast_to(cue.mean(1, keepdims=True), size.shape) for cue in cues])
    typical += TINY
    model = SpreadModel(np.empty_like(size), np.empty_like(typical))
    for target, wanted in enumerate(relative):
        scaled = (cue[target] / mean[target] for cue, mean in zip(cues, typical, strict=True))
        inputs = np.column_stack([np.ones(wanted.size), *map(np.ravel, scaled)])
        parts = nnls(inputs, wanted.ravel())[0]
        parts[0] = max(parts[0], _STEADY * parts.sum(), TINY)
        parts *= max(np.quantile(wanted.ravel() / (inputs @ parts), _COVERAGE) / 2, _STEADY)
        model.steady[target] = parts[0] * size[target]
        model.slopes[:, target] = parts[1:, None, None] * size[target] / typical[:, target]
    return model


def volatility(recent: Floats) -> Floats:
    """The mean size of the steps between recent rows: (channel, row, lag) to (channel, row, 1)."""
    return abs(np.diff(recent)).mean(axis=2, keepdims=True)
