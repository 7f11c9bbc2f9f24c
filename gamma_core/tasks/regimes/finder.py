"""The estimator."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from gamma_core.arrays import Floats, Integers
from gamma_core.errors import InputError
from gamma_core.estimator import Estimator, as_fitted
from gamma_core.grouping import by_appearance
from gamma_core.inputs import Lengths, Series, mean_and_spread
from gamma_core.kernels.regimes.viterbi import viterbi
from gamma_core.tasks.regimes import summaries
from gamma_core.tasks.regimes.merging import MOST_REGIMES
from gamma_core.tasks.regimes.segmentation import Segmenter
from gamma_core.tasks.regimes.states import Winners, count_hits, fit_coder
from gamma_core.tasks.regimes.windows import Steps

_BACKGROUND = 0.2  # the share of any regime's steps that may look like the signal at large
_SWITCH_COST = 3.0  # in nats for each step of a window
_STRETCH_WINDOWS = 4


@dataclass(eq=False, repr=False)
class RegimeFinder(Estimator):
    """Finds which regime a signal is in at each row. A regime that recurs keeps its label.

    Nets of the signal's windows turn it into states. It is cut where the states on one side
    seldom occur on the other, and segments with similar states form one regime.

    Parameters
    ----------
    n_regimes : int, optional
        Their number, up to 50, if you know it. A signal that is too short or too uniform to part
        gets fewer.
    random_state : int, optional
        A seed.
    time_scale : int, optional
        The rows that it takes to recognise a regime, if the signal's own is not to be used. Regimes
        are found only if their stays last about eight times as long.

    Attributes
    ----------
    labels_ : ndarray
        (time,), each fitted row's regime, numbered from 0 in order of appearance.
    n_regimes_ : int
        The number of regimes.
    time_scale_ : int
        The time scale that was used, in rows.

    Examples
    --------
    >>> from gamma_core import RegimeFinder
    >>> import numpy as np
    >>> t = np.arange(600)
    >>> x = np.concatenate([np.sin(t / 3), np.sin(t / 7), np.sin(t / 3)])
    >>> RegimeFinder(random_state=0).fit(x).segments()["regime"].tolist()
    [0, 1, 0]
    """

    n_regimes: Annotated[int, Field(ge=1, le=MOST_REGIMES)] | None = None
    random_state: Any = None
    time_scale: Annotated[int, Field(ge=4, le=10**9)] | None = None

    @property
    def labels_(self) -> Integers:
        self._check_fitted()
        return self.segments_[:, 2].repeat(self.segments_[:, 1] - self.segments_[:, 0])

    def fit_predict(
        self, X: Any, y: Any = None, lengths: Lengths = None, sequences: ArrayLike | None = None
    ) -> Integers:
        """Fit, and return `labels_`."""
        return self.fit(X, y, lengths, sequences).labels_

    @as_fitted
    def predict(
        self, X: Any, lengths: Lengths = None, sequences: ArrayLike | None = None
    ) -> Integers:
        """(time,): the fitted regime that each row is most like, judged from both sides of it."""
        return self._label(self._read(X, lengths, sequences))

    @as_fitted
    def segments(
        self, X: Any = None, lengths: Lengths = None, sequences: ArrayLike | None = None
    ) -> pd.DataFrame:
        """One row for each stay in a regime, in `X` or else in the fitted signal.

        The columns are `start` and `stop` (rows, as in a slice), `regime` and `sequence`. If `X`
        has an index of times, `start_time` and `end_time` are those of the first and last row.
        """
        if X is None:
            return summaries.segment_table(self.segments_, None)
        series = self._read(X, lengths, sequences)
        found = summaries.find_segments(self._label(series), series.starts)
        return summaries.segment_table(found, X)

    @as_fitted
    def transitions(self) -> pd.DataFrame:
        """(from, to): how often the fitted signal switched from one regime to another."""
        return summaries.count_transitions(self.segments_, self.n_regimes_)

    @as_fitted
    def dwell_times(self) -> pd.DataFrame:
        """Each regime's `visits`, its `share` of the rows, and the lengths of its visits in rows.

        The lengths are `mean`, `median`, `shortest` and `longest`.
        """
        return summaries.dwell_table(self.segments_)

    @as_fitted
    def profiles(self) -> pd.DataFrame:
        """What marks each regime in each channel, indexed by (regime, channel).

        `mean` and `std` are in the channel's units. `shift` is the mean's distance from the whole
        signal's, and `spread_ratio` is `std`, both over the whole signal's standard deviation.
        `period`, in rows, is that of a sine which changes as fast: 4 for white noise.
        """
        levels = [range(self.n_regimes_), self._channel_names() or range(self.n_features_in_)]
        index = pd.MultiIndex.from_product(levels, names=["regime", "channel"])
        values = self.profiles_.reshape(len(index), -1)
        return pd.DataFrame(values, index, summaries.PROFILE_COLUMNS)

    @as_fitted
    def typical_stretch(self, regime: int) -> pd.DataFrame:
        """(row, channel): the piece of the fitted signal that is most like `regime` as a whole."""
        if regime not in range(self.n_regimes_):
            raise InputError(f"regime must be from 0 to {self.n_regimes_ - 1}, not {regime!r}")
        start, values = self.stretches_[int(regime)]
        rows = pd.RangeIndex(start, start + len(values), name="row")
        return pd.DataFrame(values, rows, self._channel_names())

    def _fit(self, series: Series) -> None:
        rng = np.random.default_rng(self.random_state)
        mean, spread = mean_and_spread(series.values)
        scale = np.where(spread > 0, spread, 1.0)
        self.coder_, steps = fit_coder(series, mean, scale, self.time_scale, rng)
        self.time_scale_ = max(self.coder_.window, self.coder_.reach * self.coder_.hop)
        winners = self.coder_.winners(steps)
        draft = Segmenter(self.coder_, winners).regimes(self.n_regimes)
        hits = count_hits(winners, draft, self.coder_.count_units())
        self.evidence_ = _log_shares(hits) / winners.shape[1]
        path = self._decode(winners, steps)
        self.evidence_ = np.ascontiguousarray(self.evidence_[:, pd.unique(path)])
        self.n_regimes_, path = self.evidence_.shape[1], by_appearance(path)
        self.segments_ = summaries.find_segments(steps.to_rows(path), series.starts)
        fits = self.evidence_[winners, path[:, None]].sum(axis=1)
        self.profiles_ = summaries.measure_profiles(series, self.segments_, mean, scale)
        self._keep_stretches(series, steps.to_rows(fits))

    def _keep_stretches(self, series: Series, fits: Floats) -> None:
        self.stretches_ = []
        for regime in range(self.n_regimes_):
            own = self.segments_[self.segments_[:, 2] == regime]
            start, stop = summaries.typical_rows(fits, own, _STRETCH_WINDOWS * self.time_scale_)
            self.stretches_.append((start, series.values[start:stop].copy()))

    def _label(self, series: Series) -> Integers:
        if self.n_regimes_ == 1:
            return np.zeros(len(series.values), np.int64)
        steps = self.coder_.steps(series)
        return steps.to_rows(self._decode(self.coder_.winners(steps), steps))

    def _decode(self, winners: Winners, steps: Steps) -> Integers:
        path = np.empty(len(winners), np.int64)
        viterbi(winners, steps.starts(), self.evidence_, _SWITCH_COST * self.coder_.reach, path)
        return path


def _log_shares(hits: Floats) -> Floats:
    """(unit, regime): the logarithm of each unit's share of a regime's hits."""
    overall = hits.sum(axis=0) + 1
    own = hits / hits.sum(axis=1, keepdims=True)
    return np.log((1 - _BACKGROUND) * own + _BACKGROUND * overall / overall.sum()).T.copy()
