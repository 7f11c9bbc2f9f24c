"""Scoring one sequence as it arrives."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gamma_core.arrays import Floats

if TYPE_CHECKING:
    from gamma_core.tasks.anomaly.detector import AnomalyDetector


class Scores(NamedTuple):
    """What a chunk brings. End to end, the `final_scores` are those of the whole sequence."""

    anomaly_scores: Floats  # a first score for each row of the chunk
    final_scores: Floats  # for the earlier rows that now have `reach_` rows after them


class AnomalyStream:
    """One sequence in chunks of any size. It keeps at most twice the detector's reach in rows."""

    def __init__(self, detector: "AnomalyDetector", before: Floats) -> None:
        self._detector, self._rows = detector, before
        self._pending = np.empty(0)  # the latest scores of the rows that are not final

    def push(self, chunk: Any) -> Scores:
        """Read the next rows, or one row. A refused chunk leaves the stream as it was."""
        new, reach = self._detector._read_chunk(chunk).values, self._detector.reach_
        if not len(new):
            return Scores(np.empty(0), np.empty(0))
        rows = np.concatenate([self._rows, new])
        scores = self._detector.anomaly_score(rows)[-len(self._pending) - len(new) :]
        self._rows, self._pending = rows[-2 * reach :].copy(), scores[-reach:].copy()
        return Scores(scores[-len(new) :], scores[:-reach])

    def reset(self) -> Floats:
        """End the sequence, as at a gap, and return the final scores that it still owes."""
        owed, self._pending, self._rows = self._pending, np.empty(0), self._rows[:0]
        return owed
