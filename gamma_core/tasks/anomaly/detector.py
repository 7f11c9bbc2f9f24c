"""The estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gamma_core.arrays import Floats, Singles
from gamma_core.errors import InputError
from gamma_core.estimator import Estimator, as_fitted
from gamma_core.inputs import Lengths, Series
from gamma_core.tasks.anomaly import regressions, shapes
from gamma_core.tasks.anomaly.calibration import (
    FALSE_ALARMS,
    calibrated,
    first_threshold,
    summary_of,
)
from gamma_core.tasks.anomaly.deviation import Deviation, SignalView
from gamma_core.tasks.anomaly.events import Explanation, list_events
from gamma_core.tasks.anomaly.evidence import Evidence, weigh
from gamma_core.tasks.anomaly.levels import fit_levels
from gamma_core.tasks.anomaly.scaling import fit_scaling
from gamma_core.tasks.anomaly.scanning import scan, training_rows
from gamma_core.tasks.anomaly.stillness import fit_stillness
from gamma_core.tasks.anomaly.stream import AnomalyStream

if TYPE_CHECKING:
    import pandas as pd

MAX_CHANNELS = 5_000
_WELL_OUTSIDE = 0.1  # of the training range


@dataclass(eq=False, repr=False)
class AnomalyDetector(Estimator):
    """Finds spikes, odd shapes, level shifts, frozen sensors and broken relations between channels.

    Neural gases learn each channel's windows of 4 to 512 rows, and a row scores high when the
    windows around it are far from every unit. It needs no labels, tolerates a few faults in its
    training data, and reads NaN as missing.

    Parameters
    ----------
    random_state : int, optional
        A seed.

    Attributes
    ----------
    threshold_ : float
        The score above which a row is flagged. `fit` sets it, and `calibrate` refines it.
    reach_ : int
        A row's score depends on at most this many rows before it and after it.

    Examples
    --------
    >>> import numpy as np
    >>> from gamma_core import AnomalyDetector
    >>> x = np.sin(np.arange(3000) / 5) + np.random.default_rng(0).normal(0, 0.05, 3000)
    >>> x[2500] += 1
    >>> detector = AnomalyDetector(random_state=0).fit(x[:2000])
    >>> detector.anomalies(x)[["peak", "kind"]].to_dict("records")
    [{'peak': 2500, 'kind': 'spike'}]
    """

    random_state: Any = None

    _takes_missing = True
    _takes_far_values = True

    @as_fitted
    def anomaly_score(self, X: Any, lengths: Lengths = None, before: Any = None) -> Floats:
        """How unusual each row is: (time,). Ordinary rows score up to about 4, and missing ones 0.

        `before` holds the rows that lead up to `X`, such as the end of the training data or of
        the last file. Its last `reach_` rows are all that count.
        """
        return self._evidence(self._read(X, lengths), before).scores(self.threshold_)

    @as_fitted
    def explain(self, X: Any, lengths: Lengths = None, before: Any = None) -> Explanation:
        """The `scores`, each row's most responsible of the `channels`, and every one's `blame`."""
        found = self._evidence(self._read(X, lengths), before, causes=True)
        return Explanation(found.scores(self.threshold_), found.blame.argmax(axis=1), found.blame)

    @as_fitted
    def anomalies(self, X: Any, lengths: Lengths = None, before: Any = None) -> "pd.DataFrame":
        """Intervals of rows `start:stop` above `threshold_`, worst first.

        Each has its `peak` row and `score`; its `channels`, as a tuple of names or positions with
        the worst first; its `scale`, the rows in the narrowest window that shows it; and its
        `kind`: "spike", "shape", "level", "frozen", "relation" or "timing".
        """
        return self._scores_and_events(X, lengths, before)[1]

    def calibrate(
        self,
        X: Any,
        lengths: Lengths = None,
        false_alarms: float = FALSE_ALARMS,
        before: Any = None,
    ) -> Self:
        """Set `threshold_` so that it flags the share `false_alarms` of ordinary, held-out rows.

        Plain faults in `X` are left out, so that they cannot raise it. A channel that is unusual
        in most rows has moved to a new state: it alone is made less sensitive.
        """
        if not 0 <= false_alarms < 1:
            raise InputError(f"false_alarms must be a share in [0, 1), not {false_alarms!r}")
        fitted = self._snapshot()
        values, starts = fitted._read(X, lengths)

        def evidence(rows: Floats, damping: Singles) -> Evidence:
            fitted.damping_ = damping
            return fitted._evidence(Series(rows, starts), before, causes=True)

        plausible = np.where(self.scaling_.outside(values, ranges=1).T, np.nan, values)
        self.threshold_, self.damping_ = calibrated(
            plausible, evidence, self.training_scores_, false_alarms
        )
        return self

    @as_fitted
    def stream(self, before: Any = None) -> AnomalyStream:
        """A scorer for one sequence that arrives in chunks."""
        return AnomalyStream(self, self._lead_in(before))

    def _fit(self, series: Series) -> None:
        if self.n_features_in_ > MAX_CHANNELS:
            raise InputError(
                f"X has {self.n_features_in_:,} channels, over the limit of {MAX_CHANNELS:,};"
                " it must have the shape (time, channel)"
            )
        rows = training_rows(series, max(shapes.WIDTHS) + 1)
        if np.isnan(rows).all():
            raise InputError("X has no values to learn from: all are missing")
        self.scaling_ = fit_scaling(series.values)
        signal = self.scaling_.apply(rows)
        signal[self.scaling_.outside(rows)] = np.nan
        gases, held_out = shapes.fit_shapes(signal, np.random.default_rng(self.random_state))
        spikes, relations = regressions.fit_regressions(signal)
        others: list[SignalView] = [fit_levels(signal), fit_stillness(signal), spikes, relations]
        self.views_: list[SignalView] = [*gases, *others]
        deviations = [*held_out, *_deviations(others, signal)]
        self.reach_ = 2 * max(one.width for one in deviations) + regressions.REACH
        known = np.isfinite(signal)
        own = weigh(deviations, known.astype(np.float32), np.zeros_like(known), causes=False).own
        self.training_scores_ = summary_of(own[known.any(axis=0)])
        self.threshold_ = first_threshold(self.training_scores_)
        self.damping_ = np.ones((len(signal), 1), np.float32)

    def _scores_and_events(
        self, X: Any, lengths: Lengths, before: Any = None
    ) -> tuple[Floats, "pd.DataFrame"]:
        series = self._read(X, lengths)
        found = self._evidence(series, before, causes=True)
        events = list_events(found, series, self.threshold_, self._channel_names())
        return found.scores(self.threshold_), events

    def _lead_in(self, before: Any) -> Floats:
        values, starts = self._read_chunk([]) if before is None else self._read(before)
        return values[starts[-2:][0] :][-self.reach_ :].copy()

    def _evidence(self, series: Series, before: Any, causes: bool = False) -> Evidence:
        def weigh_rows(rows: Floats) -> Evidence:
            signal = self.scaling_.apply(rows)
            weights = np.isfinite(signal) * self.damping_
            return weigh(
                _deviations(self.views_, signal),
                weights,
                self.scaling_.outside(rows, ranges=_WELL_OUTSIDE),
                causes,
            )

        if lead := len(lead_in := self._lead_in(before)):
            starts = np.append(0, series.starts[1:] + lead)
            series = Series(np.concatenate([lead_in, series.values]), starts)
        return Evidence._make(part[lead:] for part in scan(series, self.reach_, weigh_rows))


def _deviations(views: list[SignalView], signal: Singles) -> Iterator[Deviation]:
    return (deviation for view in views for deviation in view.deviations(signal))
