"""Choosing local models: they learn from all blocks but the last, and are scored on the last."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.tasks.forecast.committee import Committee, HeldOut, Vote, seat, vote
from gamma_core.tasks.forecast.linear import RECENT_LAGS
from gamma_core.tasks.forecast.local import LocalDesign, LocalModel, fit_local
from gamma_core.tasks.forecast.ridge import Folds
from gamma_core.tasks.forecast.scoring import TINY, mean_error
from gamma_core.tasks.forecast.spread import volatility
from gamma_core.tasks.history import History, at_most

# These differ the most: for noise and drift, for sharp turns, and for smooth, exact signals.
_FIRST_DESIGNS = (
    LocalDesign(11, 0.5, step=2, whitening=0, penalty=0.3, rows_per_term=1.2, drifts=True),
    LocalDesign(6, 0.5, step=1, whitening=0, penalty=1, rows_per_term=0.8),
    LocalDesign(14, 0.6, step=5, whitening=1, penalty=10, rows_per_term=0.7),
)
_FURTHER_DESIGNS = (
    LocalDesign(14, 0.75, step=5, whitening=0.25, penalty=0.3, rows_per_term=0.7),
    LocalDesign(4, 0.5, step=1, whitening=0.25, penalty=30, rows_per_term=0.8),
    LocalDesign(6, 0.5, step=2, whitening=0.75, penalty=30, rows_per_term=1.4),
)
_WORTHWHILE = 0.99  # of the linear forecast's error; above this, local models are not worth running
_MOST_MEMBERS, _LEAST_WEIGHT = 4, 0.05
_FEWEST_ROWS, _SEARCH_ROWS, _FINAL_ROWS = 100, 6000, 30_000
_CHECKED_ERRORS = 8000  # rows × leads on which a local model is scored
_MOST_TAPS = 512  # (order + 1) × channels


class FixedChoices(NamedTuple):
    """What the user has chosen."""

    settings: dict[str, Any]  # fields of every `LocalDesign`
    winners: Integers | None  # a net's, at every row


class LocalTrial(NamedTuple):
    error: float
    model: LocalModel
    vote: Vote


class LocalSearch:
    def __init__(
        self,
        history: History,
        rows: Integers,
        targets: Integers,
        folds: Folds,
        linear_errors: Floats,
        fixed: FixedChoices,
        rng: np.random.Generator,
    ) -> None:
        self._history, self._targets, self._fixed = history, targets, fixed
        last, self._horizon = folds.checked[-1], linear_errors.shape[2]
        picked = at_most(np.arange(len(last)), max(100, _CHECKED_ERRORS // self._horizon), rng)
        self._checked = last[picked]
        earlier, wanted = rows[rows < self._checked[0]], history.select(targets)
        self._held_out = HeldOut(
            wanted.after(self._checked, self._horizon),
            linear_errors[:, picked - len(last)],
            volatility(wanted.before(self._checked, RECENT_LAGS)),
            len(rows) - len(earlier),
        )
        self._search_rows = at_most(earlier, _SEARCH_ROWS, rng)
        self._final_rows = at_most(rows, _FINAL_ROWS // len(history.values) + _SEARCH_ROWS, rng)
        self._seed = int(rng.integers(2**31))
        self._trials: list[LocalTrial] = []  # the best first

    def committee(self) -> Committee | None:
        """The best few models, refitted to all blocks, or None if they add too little."""
        exact = mean_error(self._held_out.linear_errors) < 1e3 * TINY
        if exact or len(self._search_rows) < _FEWEST_ROWS:
            return None
        self._try(_FIRST_DESIGNS)
        if not (self._trials and self._seat()):
            return None
        if not {"order", "beta"} <= set(self._fixed.settings):
            self._try(_FURTHER_DESIGNS)
            self._vary_depth()
            self._try([self._trials[0].model.design._replace(step=1)])
        if not (seated := self._seat()):
            return None
        members = [self._fit(member.design, self._final_rows) for member in seated.members]
        return seated._replace(members=members)

    def _fit(self, design: LocalDesign, rows: Integers) -> LocalModel:
        return fit_local(self._history, rows, design, self._seed, self._fixed.winners)

    def _try(self, designs: Sequence[LocalDesign]) -> None:
        for design in designs:
            design = design._replace(step=min(design.step, self._horizon), **self._fixed.settings)
            new = all(design != trial.model.design for trial in self._trials)
            if new and (design.order + 1) * len(self._history.values) <= _MOST_TAPS:
                model = self._fit(design, self._search_rows)
                cast = vote(model, self._history, self._checked, self._targets, self._horizon)
                error = mean_error(cast.forecast - self._held_out.truth)
                self._trials.append(LocalTrial(error, model, cast))
        self._trials.sort(key=lambda trial: trial.error)

    def _vary_depth(self) -> None:
        """Double the best memory's depth for as long as that helps, or else halve it."""
        start = self._trials[0]
        for factor in (2, 0.5):
            best = None
            while best is not self._trials[0]:
                best = self._trials[0]
                design = best.model.design
                beta = float(np.clip(1 - (1 - design.beta) / factor, 0, 0.99))
                self._try([design._replace(beta=beta, step=max(1, int(design.step * factor)))])
            if best is not start:
                return

    def _seat(self) -> Committee | None:
        errors = np.array([trial.error for trial in self._trials[:_MOST_MEMBERS]])
        weights = (errors[0] / errors) ** 4
        weights = weights[weights > _LEAST_WEIGHT * weights.sum()]
        best = self._trials[: len(weights)]
        members, votes = [trial.model for trial in best], [trial.vote for trial in best]
        committee, blended = seat(members, votes, weights / weights.sum(), self._held_out)
        helps = mean_error(blended) < _WORTHWHILE * mean_error(self._held_out.linear_errors)
        return committee if helps else None
