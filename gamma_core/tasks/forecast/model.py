"""The whole forecast, on standardised values: how its parts are fitted, and how they are joined."""

from typing import NamedTuple

import numpy as np

from gamma_core.arrays import Floats, Integers
from gamma_core.errors import InputError
from gamma_core.storage import storable
from gamma_core.tasks.forecast.committee import Committee
from gamma_core.tasks.forecast.guards import AUDITED, audited, bounded, open_ends, usual_miss
from gamma_core.tasks.forecast.linear import RECENT_LAGS, LinearForecast, fit_linear
from gamma_core.tasks.forecast.ridge import FOLDS, make_folds
from gamma_core.tasks.forecast.search import FixedChoices, LocalSearch
from gamma_core.tasks.forecast.views import short_views, views_for
from gamma_core.tasks.history import History, at_most

_WARM_UP = 64  # rows, unless sequences are short or a season is long
_OPENING_ROWS = 1000


@storable
class ForecastModel(NamedTuple):
    linear: LinearForecast
    committee: Committee | None
    opening: LinearForecast  # for the first `warm_up` rows of a sequence
    warm_up: int
    open_ends: Floats
    usual_miss: Floats

    def predict(self, history: History, rows: Integers, steps: int) -> tuple[Floats, Floats]:
        """The mean and the spread of the first `steps` leads."""
        targets = self.linear.targets
        recent = history.before(rows, RECENT_LAGS)[targets]
        mean, spread, misses = self._linear(history, rows, recent, steps)
        if self.committee and (warm := history.positions(rows) >= self.warm_up).any():
            mean[:, warm], spread[:, warm] = self.committee.improve(
                history, rows[warm], targets, mean[:, warm], spread[:, warm]
            )
        # Local models are there for the stretches that the linear forecast misses.
        leeway = 1 + 3 * self.committee.share[..., :1] if self.committee else 1
        mean, spread = audited(mean, spread, recent, misses, leeway * self.usual_miss)
        return bounded(mean, recent, self.linear.bounds[:, targets], self.open_ends), spread

    def free_run(self, past: History, steps: int) -> Floats:
        """(channel, step), continuing the last sequence. Every channel must be a target."""
        last = past.starts[-1:] - 1
        if self.committee and self.committee.share[..., 0].mean() > 0.5:
            # One member runs alone, since a mean of several shrinks towards an attractor's centre.
            # One that follows drift could wander off, so it comes last.
            for member in sorted(self.committee.members, key=lambda each: each.design.drifts):
                if member.run(past, last, 1)[1][0] > 0:
                    return member.free_run(past, steps)
        path, parts = past.values[:, past.starts[-2] :], []
        horizon = self.linear.spread.steady.shape[2]
        for _ in range(0, steps, horizon):
            ends = np.array([0, path.shape[1]])
            mean = self.predict(History(path, ends), ends[1:] - 1, horizon)[0]
            parts.append(mean[np.argsort(self.linear.targets), 0])
            path = np.hstack([path[:, -self.reach() :], parts[-1]])
        return np.hstack(parts)[:, :steps]

    def reach(self) -> int:
        """How many rows a forecast reads."""
        members = self.committee.members if self.committee else []
        linear = self.warm_up + 1, self.linear.reach(), self.opening.reach()
        return AUDITED + max(*linear, *(member.window() for member in members))

    def _linear(
        self, history: History, rows: Integers, recent: Floats, steps: int
    ) -> tuple[Floats, Floats, Floats]:
        """The linear mean and spread from `rows`, and its one-step misses just before them."""
        back = np.minimum(np.arange(AUDITED + 1), history.positions(rows)[:, None])
        origins, index = np.unique(rows[:, None] - back, return_inverse=True)
        mean, spread = self.linear.predict(history, origins, steps)
        if (early := history.positions(origins) < self.warm_up).any():
            mean[:, early], spread[:, early] = self.opening.predict(history, origins[early], steps)
        index = index.reshape(back.shape)
        now, before = index[:, 0], index[:, 1:]
        in_sequence = np.diff(back)
        misses = (mean[:, before, 0] - recent[..., :AUDITED]) * in_sequence
        return mean[:, now], spread[:, now], misses


def fit_model(
    history: History,
    targets: Integers,
    horizon: int,
    seasons: tuple[int, ...],
    wild_rows: Integers,
    fixed: FixedChoices,
    rng: np.random.Generator,
) -> ForecastModel:
    length = history.typical_length()
    memory = min(_WARM_UP, length // 8)
    rows, skipped = _training_rows(history, horizon, max([memory, *seasons]), wild_rows)
    folds = make_folds(rows, len(targets), horizon, rng)
    views = views_for(
        horizon, len(history.values), len(targets), len(rows), length // 2 + 1, seasons
    )
    linear, errors = fit_linear(history, targets, views, folds)
    committee = LocalSearch(history, rows, targets, folds, errors, fixed, rng).committee()

    # The opening learns from the signal cut into short pieces, so it expects little history.
    warm_up = min(skipped, max(memory, *(part.view.season for part in linear.filters)))
    piece = int(np.clip(warm_up, 1, _WARM_UP))
    cuts = np.union1d(history.starts, np.arange(0, history.starts[-1], piece))
    folds = make_folds(at_most(rows, _OPENING_ROWS, rng), len(targets), horizon, rng)
    opening, _ = fit_linear(
        History(history.values, cuts), targets, short_views(horizon, piece), folds
    )
    ends = open_ends(history.values[targets])
    return ForecastModel(linear, committee, opening, warm_up, ends, usual_miss(errors))


def _training_rows(
    history: History, horizon: int, warm_up: int, wild: Integers
) -> tuple[Integers, int]:
    """The rows to learn from, and how many at each sequence's start are not among them.

    Rows in the warm-up, and rows near a wild one, are left out only while most others remain.
    """
    rows = history.origins(horizon)
    if len(rows) < FOLDS:
        raise InputError(
            f"horizon={horizon} needs at least {FOLDS} rows that are followed by {horizon} more"
            f" in their sequence, and X has {len(rows)}: give more rows or a shorter horizon"
        )
    positions = history.positions(rows)
    skipped = int(min(warm_up, np.sort(positions)[-max(FOLDS, len(rows) // 2)]))
    rows = rows[positions >= skipped]
    clean = np.searchsorted(wild, rows - _WARM_UP) == np.searchsorted(wild, rows + horizon + 1)
    return rows[clean] if clean.sum() >= max(FOLDS, len(rows) / 2) else rows, skipped
