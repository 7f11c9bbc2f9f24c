"""Ridge regression on one view, cross-validated over consecutive blocks of time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.history import History, at_most
from gamma_core.tasks.forecast.views import View

FOLDS = 5
_PENALTIES = (1e-10, 1e-4, 1e-2, 0.3)  # as shares of the features' mean square
_MOST_ROWS, _MOST_VALUES = 30_000, 200_000  # rows, and rows × targets, that are learned from
_BATCH_VALUES = 2048  # rows × channels that are gathered at once


class Folds(NamedTuple):
    """The rows that forecasts start from, in consecutive blocks."""

    learned: list[Integers]  # of each block, those that regressions learn from
    checked: list[Integers]  # and the fewer on which the other blocks' regressions are scored
    n_rows: int  # all the rows that those stand for


def make_folds(rows: Integers, n_targets: int, horizon: int, rng: np.random.Generator) -> Folds:
    learned = np.clip(_MOST_VALUES // n_targets, 3000, _MOST_ROWS)
    checked = np.clip(min(len(rows) // 4, 2 * _MOST_VALUES // (n_targets * horizon)), 600, 4000)
    blocks = np.array_split(rows, FOLDS)
    return Folds(
        [at_most(block, learned // FOLDS, rng) for block in blocks],
        [at_most(block, checked // FOLDS, rng) for block in blocks],
        len(rows),
    )


@storable
class LinearFilter(NamedTuple):
    """A forecast as a weighted sum of past rows."""

    lags: Integers
    season: int
    weights: Floats  # (target, lag, lead), or (target, channel, lag, lead) across channels
    constant: Floats  # (target, 1, lead)

    def apply(self, history: History, rows: Integers, targets: Integers, shift: Floats) -> Floats:
        """The forecast from `rows`, were the past lower by `shift`, (channel, row, 1)."""
        past = history.before(rows, self.lags, self.season)
        past -= shift
        if self.weights.ndim == 3:
            return past[targets] @ self.weights + self.constant
        across = np.tensordot(past, self.weights, ((0, 2), (1, 2)))
        return across.transpose(1, 0, 2) + self.constant


class Setting(NamedTuple):
    inputs: slice
    penalty: float


class FoldedRidge:
    """Keeps each block's sums of products, from which any setting is solved without the data.

    Arrays have a leading axis for the regression: one for each target, or one for all if joint.
    """

    def __init__(self, view: View, history: History, targets: Integers, folds: Folds) -> None:
        self._view, self._targets = view, targets
        self._history, self._wanted = history, history.select(targets)
        sums = [self._sums(rows) for rows in folds.learned]
        self._gram, self._right = (np.array(part) for part in zip(*sums, strict=True))
        self._checked = [self._design(rows) for rows in folds.checked]

    def settings(self) -> Iterator[Setting]:
        for inputs in self._view.choices:
            few = len(range(self._gram.shape[-1])[inputs]) <= 3
            for penalty in _PENALTIES[: 1 if few else None]:
                yield Setting(inputs, penalty)

    def held_out_errors(self, setting: Setting) -> Floats:
        """Forecast less truth on the checked rows, each from a fit without its own block."""
        gram, right = self._gram.sum(0) - self._gram, self._right.sum(0) - self._right
        errors = [
            inputs[..., setting.inputs] @ weights - wanted
            for (inputs, wanted), weights in zip(
                self._checked, _solve(gram, right, setting), strict=True
            )
        ]
        return self._by_target(np.concatenate(errors, axis=1))

    def blend(self, shares: dict[int, Floats]) -> LinearFilter:
        """The sum of the numbered settings, fitted to all blocks, with a share for each target."""
        view, settings = self._view, list(self.settings())
        gram, right = self._gram.sum(0), self._right.sum(0)
        total = np.zeros_like(self._by_target(right))
        for number, share in shares.items():
            weights = self._by_target(_solve(gram, right, settings[number]))
            total[:, settings[number].inputs] += share[:, None, None] * weights
        baseline = np.sum([*shares.values()], axis=0)[:, None, None] * view.baseline
        if not view.joint:
            weights = view.features @ total[:, 1:] + baseline
        else:
            by_channel = (len(total), len(self._history.values), -1, total.shape[-1])
            weights = view.features @ total[:, 1:].reshape(by_channel)
            weights[np.arange(len(total)), self._targets] += baseline
        return LinearFilter(view.lags, view.season, weights, total[:, :1])

    def _design(self, rows: Integers) -> tuple[Floats, Floats]:
        """The inputs, and what the baseline leaves to explain."""
        view = self._view
        past = (self._history if view.joint else self._wanted).before(rows, view.lags, view.season)
        features, wanted = past @ view.features, self._wanted.after(rows, view.baseline.shape[1])
        wanted -= (past[self._targets] if view.joint else past) @ view.baseline
        if view.joint:
            features, wanted = np.hstack([*features])[None], np.hstack([*wanted])[None]
        return np.concatenate([np.ones((*features.shape[:2], 1)), features], axis=2), wanted

    def _sums(self, rows: Integers) -> tuple[Floats, Floats]:
        gram = right = np.zeros(())
        size = max(256, _BATCH_VALUES // len(self._history.values))
        for first in range(0, len(rows), size):
            inputs, wanted = self._design(rows[first : first + size])
            across = inputs.transpose(0, 2, 1)
            gram, right = gram + across @ inputs, right + across @ wanted
        return gram, right

    def _by_target(self, array: Floats) -> Floats:
        return np.array(np.hsplit(array[0], len(self._targets))) if self._view.joint else array


def _solve(gram: Floats, right: Floats, setting: Setting) -> Floats:
    squares = np.diagonal(gram, axis1=-2, axis2=-1)
    count, features = squares[..., :1], squares[..., 1:]
    typical = features.sum(-1, keepdims=True) / max(1, features.shape[-1])
    is_feature = np.arange(squares.shape[-1]) > 0
    penalties = (setting.penalty * typical * is_feature + 1e-14 * count)[..., setting.inputs]
    gram = gram[..., setting.inputs, setting.inputs].copy()
    np.einsum("...ii->...i", gram)[:] += penalties
    return np.asarray(np.linalg.solve(gram, right[..., setting.inputs, :]), float)
