"""Choosing the threshold, so that neither a few rows nor one channel can raise it far."""

from collections.abc import Callable

import numpy as np

from gamma_core.arrays import Floats, Singles
from gamma_core.errors import InputError
from gamma_core.tasks.anomaly.evidence import Evidence

FALSE_ALARMS = 0.005

# As multiples of the score that the training rows pass at that rate.
_LIKELY, _CAUTIOUS, _FAULTY = 1.3, 2, 3
_LOWEST_LIMIT = 1.0  # for a signal so regular that its training rows all score 0
_TRUSTED_ALARMS = 10  # rows that are to give so many weigh as much as the training rows do
_USUAL_BLAME = 3  # a channel whose median is higher has moved to a new state


def summary_of(training_scores: Floats) -> Floats:
    """Their quantiles, raised where the rows are too few to show the rare high scores."""
    return np.quantile(training_scores, np.linspace(0, 1, 2001)) * (1 + 25 / len(training_scores))


def first_threshold(training_scores: Floats) -> float:
    """Without rows to calibrate on, leave room for what the training rows did not show."""
    return _CAUTIOUS * _limit(training_scores, FALSE_ALARMS)


def calibrated(
    values: Floats,
    evidence: Callable[[Floats, Singles], Evidence],
    training_scores: Floats,
    false_alarms: float,
) -> tuple[float, Singles]:
    """The threshold, and a (channel, 1) factor for each channel's deviations."""
    found = evidence(values, np.ones((values.shape[1], 1), np.float32))
    usual = np.ma.median(np.ma.array(found.blame, mask=np.isnan(values)), axis=0).filled(0)
    damping = (_USUAL_BLAME / np.maximum(usual, _USUAL_BLAME))[:, None].astype(np.float32)
    if (damping < 1).any():
        found = evidence(values, damping)
    faulty = found.own > _FAULTY * max(_limit(training_scores, FALSE_ALARMS), np.median(found.own))
    if faulty.any():
        # Scored again without them, since wide windows carry a fault to the rows around it.
        blamed = found.blame >= found.blame.max(axis=1, keepdims=True) / 2
        values = np.where(faulty[:, None] & blamed, np.nan, values)
        found = evidence(values, damping)
    scores = found.own[np.isfinite(values).any(axis=1)]
    if not len(scores):
        raise InputError("X has no ordinary rows: all are missing, or far from the training data")
    # A few rows seldom hold the rare high scores, so the training rows speak for those.
    limit, likely = _limit(scores, false_alarms), _LIKELY * _limit(training_scores, false_alarms)
    doubt = _TRUSTED_ALARMS / (_TRUSTED_ALARMS + false_alarms * len(scores))
    return limit + doubt * max(0, likely - limit), damping


def _limit(scores: Floats, false_alarms: float) -> float:
    return max(float(np.quantile(scores, 1 - false_alarms)), _LOWEST_LIMIT)
