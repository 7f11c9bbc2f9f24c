"""Ridge regression on one view, cross-validated over consecutive blocks of time."""

from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.views import View
from gamma_core.tasks.history import History, at_most

FOLDS = 5
_PENALTIES = (1e-10, 1e-4, 1e-2, 0.3)  # as shares of the features' mean square
_LEARNED_VALUES = 200_000  # rows × targets × hundreds of leads
_CHECKED_VALUES = 600_000  # rows × targets × leads
_BATCH_VALUES = 2048  # rows × channels that are gathered at once


class Folds(NamedTuple):
    """The rows that forecasts start from, in consecutive blocks."""

    learned: list[Integers]  # of each block, those that regressions learn from
    checked: list[Integers]  # and the fewer on which the other blocks' regressions are scored
    n_rows: int  # all the rows that those stand for


def make_folds(rows: Integers, n_targets: int, horizon: int, rng: np.random.Generator) -> Folds:
    learned = np.clip(_LEARNED_VALUES // (n_targets * (1 + horizon // 100)), 3000, 30_000)
    affordable = _CHECKED_VALUES // (n_targets * max(horizon, 30))
    checked = min(np.clip(len(rows) // 4, 2500, 6000), max(300, affordable))
    blocks = np.array_split(rows, FOLDS)
    return Folds(
        [at_most(block, learned // FOLDS, rng) for block in blocks],
        [at_most(block, checked // FOLDS, rng) for block in blocks],
        len(rows),
    )


@storable
class LinearFilter(NamedTuple):
    """One view's part in a forecast."""

    view: View
    share: Floats  # (target, 1, 1), of the view's baseline
    weights: Floats  # (target, input, lead)

    def up_to(self, steps: int) -> "LinearFilter":
        view = self.view._replace(averaged=self.view.averaged[:, :steps])
        return LinearFilter(view, self.share, self.weights[..., :steps])

    def apply(self, past: Floats, targets: Integers) -> Floats:
        """The forecast from the `past` at the view's lags, (channel, row, lag)."""
        view, own = self.view, past[targets]
        inputs = view.inputs(past if view.joint else own)
        return self.share * view.baseline(own) + inputs @ self.weights


class RidgeSetting(NamedTuple):
    inputs: slice
    penalty: float


class FoldedRidge:
    """Keeps each block's sums of products, from which any setting is solved without the data.

    Arrays have a leading axis for the regression: one for each target, or one for all if joint.
    """

    def __init__(self, view: View, history: History, targets: Integers, folds: Folds) -> None:
        self.view, self.horizon, self._targets = view, view.averaged.shape[1], targets
        self._wanted = history.select(targets)
        self._read = history if view.joint else self._wanted
        sums = [self._sums(rows) for rows in folds.learned]
        self._gram, self._right = (np.array(part) for part in zip(*sums, strict=True))
        self._checked = [self._design(rows) for rows in folds.checked]
        inputs = range(self._gram.shape[-1])
        self.settings = [
            RidgeSetting(choice, penalty)
            for choice in view.choices
            for penalty in (_PENALTIES if len(inputs[choice]) > 3 else _PENALTIES[:1])
        ]

    def held_out_errors(self, settings: list[RidgeSetting], leads: Integers) -> list[Floats]:
        """Forecast less truth on the checked rows, each from a fit without its own block."""
        outputs = np.arange(self._right.shape[-1]).reshape(-1, self.horizon)[:, leads].ravel()
        right = self._right[..., outputs]
        gram, right = self._gram.sum(0) - self._gram, right.sum(0) - right
        wanted = np.concatenate([wanted[..., outputs] for _, wanted in self._checked], axis=1)
        errors = []
        for setting in settings:
            blocks = zip(self._checked, _solve(gram, right, setting), strict=True)
            forecasts = [inputs[..., setting.inputs] @ weights for (inputs, _), weights in blocks]
            errors.append(self._by_target(np.concatenate(forecasts, axis=1) - wanted))
        return errors

    def blend(self, shares: Floats) -> LinearFilter:
        """The settings, fitted to all blocks, and added in the `shares` (setting, target)."""
        gram, right = self._gram.sum(0), self._right.sum(0)
        total = np.zeros_like(self._by_target(right))
        for setting, share in zip(self.settings, shares[..., None, None], strict=True):
            if share.any():
                total[:, setting.inputs] += share * self._by_target(_solve(gram, right, setting))
        return LinearFilter(self.view._replace(choices=()), shares.sum(0)[:, None, None], total)

    def _design(self, rows: Integers) -> tuple[Floats, Floats]:
        """The inputs, and what the baseline leaves to explain."""
        view = self.view
        past = self._read.before(rows, view.lags, view.season)
        wanted = self._wanted.after(rows, self.horizon)
        wanted -= view.baseline(past[self._targets] if view.joint else past)
        return view.inputs(past), np.hstack([*wanted])[None] if view.joint else wanted

    def _sums(self, rows: Integers) -> tuple[Floats, Floats]:
        gram = right = np.zeros(())
        size = max(128, _BATCH_VALUES // len(self._read.values))
        for first in range(0, len(rows), size):
            inputs, wanted = self._design(rows[first : first + size])
            across = inputs.transpose(0, 2, 1)
            gram, right = gram + across @ inputs, right + across @ wanted
        return gram, right

    def _by_target(self, array: Floats) -> Floats:
        return np.array(np.hsplit(array[0], len(self._targets))) if self.view.joint else array


def _solve(gram: Floats, right: Floats, setting: RidgeSetting) -> Floats:
    """Ridge weights. Input 0 is the constant, which takes only the floor of the penalty."""
    squares, inputs = np.diagonal(gram, axis1=-2, axis2=-1), setting.inputs
    count, features = squares[..., :1], squares[..., 1:]
    typical = features.sum(-1, keepdims=True) / max(1, features.shape[-1])
    is_feature = np.arange(squares.shape[-1])[inputs] > 0
    ridged, diagonal = gram[..., inputs, inputs].copy(), np.arange(len(is_feature))
    ridged[..., diagonal, diagonal] += setting.penalty * typical * is_feature + 1e-14 * count
    return np.asarray(np.linalg.solve(ridged, right[..., inputs, :]), float)
