"""Choosing a few local models on held-out rows, and their share beside the linear forecast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from gamma_core.inputs import Floats, Integers
from gamma_core.storage import storable
from gamma_core.tasks.forecast.history import History, at_most
from gamma_core.tasks.forecast.linear import RECENT_LAGS
from gamma_core.tasks.forecast.local import LocalDesign, LocalModel, fit_local
from gamma_core.tasks.forecast.ridge import Folds
from gamma_core.tasks.forecast.scoring import TINY, confidence, mean_error, rms
from gamma_core.tasks.forecast.spread import SpreadModel, fit_spread, volatility

# The first `_SCOUTS` differ the most. The rest are tried only if those improve on the linear one.
DESIGNS = (
    LocalDesign(11, 0.5, 5, 0.0, 0.3, 1.2),
    LocalDesign(4, 0.5, 2, 0.25, 30, 0.8),
    LocalDesign(14, 0.6, 5, 1.0, 10, 0.7),
    LocalDesign(14, 0.75, 5, 0.25, 0.3, 0.7),
    LocalDesign(6, 0.5, 2, 0.0, 1, 0.6),
    LocalDesign(6, 0.5, 2, 0.75, 30, 1.4),
    LocalDesign(2, 0.3, 1, 0.5, 30, 2),
)
_SCOUTS = 3
_MOST_MEMBERS, _LEAST_WEIGHT = 4, 0.05
_SEARCH_ROWS, _FINAL_ROWS = 6000, 30_000
_FEWEST_ROWS = 100
_MOST_TAPS = 512


@storable
class Committee(NamedTuple):
    members: list[LocalModel]  # the best first
    weights: Floats
    share: Floats  # (target, 1, lead): theirs, and the rest is the linear forecast's
    spread: SpreadModel  # of that blend

    def improve(
        self, history: History, rows: Integers, targets: Integers, mean: Floats, spread: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and the spread, given those of the linear forecast."""
        runs = [_run(member, history, rows, targets, mean.shape[2]) for member in self.members]
        local, disagreement, trust = _vote(runs, self.weights)
        roughness = volatility(history.before(rows, RECENT_LAGS)[targets])
        trust = trust * self.share.any(axis=2, keepdims=True)
        return (
            mean + trust * self.share * (local - mean),
            spread + trust * (self.spread.given(roughness, disagreement) - spread),
        )


class Run(NamedTuple):
    forecast: Floats
    trust: Floats  # (row, 1)


class Trial(NamedTuple):
    error: float
    design: LocalDesign
    run: Run


class Search:
    """Local models learn from all blocks but the last, and are scored on the last."""

    def __init__(
        self,
        history: History,
        rows: Integers,
        targets: Integers,
        folds: Folds,
        linear_errors: Floats,
        rng: np.random.Generator,
        winners: Integers | None = None,
    ) -> None:
        self._history, self._targets, self._winners = history, targets, winners
        self._checked, self._horizon = folds.checked[-1], linear_errors.shape[2]
        self._truth = history.select(targets).after(self._checked, self._horizon)
        self._linear_errors = linear_errors[:, -len(self._checked) :]
        earlier = rows[rows < self._checked[0]]
        self._n_held_out = len(rows) - len(earlier)
        self._search_rows = at_most(earlier, _SEARCH_ROWS, rng)
        self._final_rows = at_most(rows, _FINAL_ROWS, rng)
        self._seed = int(rng.integers(2**31))
        self._trials: list[Trial] = []

    def committee(self, designs: Sequence[LocalDesign], vary_depth: bool) -> Committee | None:
        """The best of `designs`, refitted to all blocks, or None if they add nothing."""
        if len(self._search_rows) < _FEWEST_ROWS or mean_error(self._linear_errors) < 1e3 * TINY:
            return None
        self._try(designs[:_SCOUTS])
        if not self._trials or not self._seat()[0].share.any():
            return None
        self._try(designs[_SCOUTS:])
        if vary_depth:
            self._vary_depth()
        seated, chosen = self._seat()
        members = [self._fit(design, self._final_rows) for design in chosen]
        return seated._replace(members=members) if seated.share.any() else None

    def _fit(self, design: LocalDesign, rows: Integers) -> LocalModel:
        return fit_local(self._history, rows, design, self._seed, self._winners)

    def _try(self, designs: Sequence[LocalDesign]) -> None:
        for design in designs:
            design = design._replace(step=min(design.step, self._horizon))
            new = all(design != trial.design for trial in self._trials)
            if new and (design.order + 1) * len(self._history.values) <= _MOST_TAPS:
                model = self._fit(design, self._search_rows)
                run = _run(model, self._history, self._checked, self._targets, self._horizon)
                self._trials.append(Trial(mean_error(run.forecast - self._truth), design, run))
        self._trials.sort(key=lambda trial: trial.error)

    def _vary_depth(self) -> None:
        """Double the best memory's depth for as long as that helps, or else halve it."""
        start = best = self._trials[0]
        for factor in (2, 0.5):
            while True:
                beta = float(np.clip(1 - (1 - best.design.beta) / factor, 0, 0.99))
                step = max(1, int(best.design.step * factor))
                self._try([best.design._replace(beta=beta, step=step)])
                if self._trials[0] is best:
                    break
                best = self._trials[0]
            if best is not start:
                return

    def _seat(self) -> tuple[Committee, list[LocalDesign]]:
        """A committee of the best trials that lacks only its members, and their designs."""
        best = self._trials[:_MOST_MEMBERS]
        weights = (best[0].error / np.array([trial.error for trial in best])) ** 4
        weights = weights[weights > _LEAST_WEIGHT * weights.sum()]
        best, weights = best[: len(weights)], weights / weights.sum()
        local, disagreement, trust = _vote([trial.run for trial in best], weights)
        linear = self._linear_errors
        change = trust * (local - self._truth - linear)
        share = _best_share(linear, change)
        share *= confidence(linear, linear + share * change, self._n_held_out)[:, None, None]
        roughness = volatility(self._history.before(self._checked, RECENT_LAGS)[self._targets])
        spread = fit_spread(linear + share * change, roughness, disagreement)
        return Committee([], weights, share, spread), [trial.design for trial in best]


def _run(model: LocalModel, history: History, rows: Integers, targets: Integers, steps: int) -> Run:
    forecast, trust = model.run(history, rows, steps)
    return Run(forecast[targets], trust[:, None])


def _vote(runs: list[Run], weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The members' weighted mean, their standard deviation about it, and their joint trust."""
    forecasts = np.array([run.forecast for run in runs])
    trusts = np.array([run.trust for run in runs])[:, None]
    votes = weights[:, None, None, None] * (trusts + TINY)
    votes /= votes.sum(axis=0)
    mean = (votes * forecasts).sum(axis=0)
    return mean, np.sqrt((votes * (forecasts - mean) ** 2).sum(axis=0)), trusts.max(axis=0)


def _best_share(errors: Floats, change: Floats) -> Floats:
    """The multiple of `change`, from 0 to 1, that leaves the least error around each lead."""
    size, width = rms(errors) ** 2, errors.shape[2] // 4 + 1
    along = uniform_filter1d(-(errors * change).mean(axis=1, keepdims=True) / size, width)
    length = uniform_filter1d((change**2).mean(axis=1, keepdims=True) / size, width)
    return (along / length.clip(TINY)).clip(0, 1)
