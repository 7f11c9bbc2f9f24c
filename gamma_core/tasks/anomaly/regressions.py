"""Spikes and broken relations: what a linear estimate from nearby values fails to explain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.arrays import Floats, Integers, Singles
from gamma_core.storage import storable
from gamma_core.tasks.anomaly.deviation import (
    LEAST_SPREAD,
    Deviation,
    Usual,
    UsualRange,
    band_of,
    mean_of_known,
)
from gamma_core.tasks.anomaly.levels import Levels, fit_levels
from gamma_core.tasks.anomaly.sliding import padded

_NEIGHBOURS = (-1, 1, -2, 2, -3, 3, -4, 4)
_PARTNERS = 3
_LAGS = (0, -1, 1, -2, 2, -4, 4, -8, 8, -16, 16)
REACH = max(_LAGS) + 1
_CHANGE_ROWS = 4  # partners are found by their changes, as any two drifts correlate
_ROWS_PER_INPUT = 10
_WILD = 15  # times as far out as the value, and as one standard deviation


@storable
class Regression(NamedTuple):
    """A value and its inputs as jointly normal, which gives an estimate from any of them."""

    taps: Integers  # (1 + input, 2): channel and lag, first of the value and then of its inputs
    mean: Floats
    covariance: Floats

    def errors(self, wide: Singles) -> Singles:
        """In the estimate's own spreads. `wide` is the signal with `REACH` more rows each side."""
        values = _gather(wide, self.taps) - self.mean[:, None].astype(np.float32)
        # A wild input would pass its fault on to the value, in another row or channel.
        far = np.abs(values) / np.sqrt(self.covariance.diagonal()[:, None], dtype=np.float32)
        values[far > _WILD * np.maximum(far[0], 1)] = np.nan
        missing = np.isnan(values)
        errors = _weighted_sum(self._weights(np.zeros((1, len(values)), bool)).T, values)
        rows = np.flatnonzero(missing.any(axis=0) & ~missing[0])
        codes = 2 ** np.arange(len(values)) @ missing[:, rows]
        _, first, pattern = np.unique(codes, return_index=True, return_inverse=True)
        weights = self._weights(missing[:, rows[first]].T)[pattern].T
        errors[rows] = _weighted_sum(weights, np.nan_to_num(values[:, rows]))
        return errors

    def _weights(self, missing: NDArray[np.bool_]) -> Singles:
        """For each pattern of missing taps, the first row of the others' precision, scaled."""
        identity = np.eye(len(self.taps))
        left_out = missing[:, None] | missing[:, :, None]
        precision = np.linalg.solve(np.where(left_out, identity, self.covariance), identity[0])
        return (precision / np.sqrt(precision[:, :1])).astype(np.float32)


@storable
class Spikes(NamedTuple):
    """Each value against its neighbours in time and its partner channels."""

    regressions: list[Regression]
    band: UsualRange

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        yield Deviation("shape", 1, self.band.excess(_errors(self.regressions, signal)))


@storable
class Relations(NamedTuple):
    """The level of each channel against its partners alone."""

    regressions: list[Regression]
    levels: Levels

    def deviations(self, signal: Singles) -> Iterator[Deviation]:
        if self.regressions:
            yield from self.levels.deviations(_errors(self.regressions, signal))


def fit_regressions(signal: Singles) -> tuple[Spikes, Relations]:
    wide = padded(signal, REACH, REACH)
    near, across = [], []
    for channel, partners in enumerate(_partners(signal)):
        own = [(channel, lag) for lag in _NEIGHBOURS]
        others = [(partner, lag + shift) for shift in (0, -1, 1) for partner, lag in partners]
        if fit := _fit_regression(wide, channel, own[:2] + others + own[2:]):
            near.append(fit)
        if (fit := _fit_regression(wide, channel, others)) and _explains_half(fit):
            across.append(fit)
    errors = _errors(near, signal)
    spread = np.fmax(np.sqrt(mean_of_known(errors**2)), 1)
    spikes = Spikes(near, band_of(errors, Usual(np.zeros_like(spread), spread)))
    return spikes, Relations(across, fit_levels(_errors(across, signal), "relation", weight=1))


def _partners(signal: Singles) -> list[list[tuple[int, int]]]:
    """For each channel, the few others whose changes follow its own best, each at its best lag."""
    changes = signal[:, _CHANGE_ROWS:] - signal[:, :-_CHANGE_ROWS]
    rows = np.isfinite(changes).sum(axis=1)
    changes = np.nan_to_num(changes - mean_of_known(changes))
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-30
    wide = padded(changes, REACH, REACH, 0)
    best = np.zeros((len(signal), len(signal)), np.float32)
    lags = np.zeros(best.shape, np.int8)
    for lag in _LAGS:
        strength = np.abs(changes @ wide[:, REACH + lag :][:, : changes.shape[1]].T)
        better = strength > 1.05 * best  # a longer lag must earn its place
        best[better], lags[better] = strength[better], lag
    np.fill_diagonal(best, 0)
    chance = 6 / np.sqrt(rows + 1)
    return [
        [(other, int(lags[c, other])) for other in ranked if best[c, other] > chance[c]]
        for c, ranked in enumerate(np.argsort(-best, axis=1)[:, :_PARTNERS].tolist())
    ]


def _fit_regression(
    wide: Singles, channel: int, inputs: list[tuple[int, int]]
) -> Regression | None:
    """On as many of `inputs`, taken in order, as leave enough whole rows."""
    taps = [(channel, 0)]
    whole = np.isfinite(_gather(wide, taps)[0])
    for tap in inputs:
        with_tap = whole & np.isfinite(_gather(wide, [tap])[0])
        if with_tap.sum() >= max(_ROWS_PER_INPUT * len(taps), whole.sum() / 2):
            taps, whole = [*taps, tap], with_tap
    if len(taps) == 1:
        return None
    values = _gather(wide, taps)[:, whole].astype(float)
    # Errors on new rows are greater than those on the rows of the fit.
    optimism = (whole.sum() + len(taps)) / (whole.sum() - len(taps))
    covariance = optimism * np.cov(values) + LEAST_SPREAD**2 * np.eye(len(taps))
    return Regression(np.array(taps), values.mean(axis=1), covariance)


def _explains_half(fit: Regression) -> bool:
    return bool(fit.covariance[0, 0] * np.linalg.inv(fit.covariance)[0, 0] > 2)


def _errors(regressions: list[Regression], signal: Singles) -> Singles:
    wide, errors = padded(signal, REACH, REACH), np.full_like(signal, np.nan)
    for regression in regressions:
        errors[regression.taps[0, 0]] = regression.errors(wide)
    return errors


def _gather(wide: Singles, taps: Integers | list[tuple[int, int]]) -> Singles:
    rows = wide.shape[1] - 2 * REACH
    return np.array([wide[channel, REACH + lag :][:rows] for channel, lag in taps])


def _weighted_sum(weights: Singles, values: Singles) -> Singles:
    # Not a matrix product, whose rounding would depend on a row's place in the array.
    total = weights[0] * values[0]
    for weight, tap in zip(weights[1:], values[1:], strict=True):
        total += weight * tap
    return total
