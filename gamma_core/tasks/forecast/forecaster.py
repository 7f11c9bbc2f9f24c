"""The estimator: checks, scaling, and the ways to ask for a forecast."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gamma_core.arrays import Floats, Integers
from gamma_core.errors import InputError
from gamma_core.estimator import Estimator, as_fitted
from gamma_core.inputs import Lengths, Series, mean_and_spread
from gamma_core.models.parameters import NetParameters, Units
from gamma_core.models.stream import Forecast
from gamma_core.tasks.forecast.arguments import check_size, row_numbers, target_positions
from gamma_core.tasks.forecast.model import fit_model
from gamma_core.tasks.forecast.outliers import tamed
from gamma_core.tasks.forecast.scoring import mean_error
from gamma_core.tasks.forecast.search import FixedChoices
from gamma_core.tasks.history import at_most, standardised
from gamma_core.tasks.seasons import find_seasons

_BATCH_VALUES = 4096  # rows × channels that are forecast at once


@dataclass(eq=False, repr=False)
class Forecaster(Estimator):
    """Forecasts with a spread, for every row up to a horizon. It chooses its own settings.

    A linear forecast handles seasons, drift and many channels. Where they do better on held-out
    rows, it is joined by local models: neural gases on gamma-memory states, whose units each hold
    a regression.

    Parameters
    ----------
    horizon : int
        How many rows ahead to forecast.
    targets : list, optional
        The columns to forecast, by name or position; None for all. All columns are read.
    random_state : int, optional
        A seed.
    order : int, optional
        The local models' K; None chooses.
    beta : float, optional
        Their β; None chooses.
    n_units : int, optional
        Their size; None chooses.
    season : int, optional
        The rows in a season, 1 for none; None finds up to three.

    Attributes
    ----------
    targets_ : ndarray
        The positions of the forecast columns.
    season_, seasons_ : int, list of int
        The clearest season in rows, or 1, and all the seasons that were found.
    order_, beta_, n_units_ : number or None
        Those of the best local model; None if none helped.
    local_share_ : ndarray
        (lead, target), the local models' part in the forecast, from 0 to 1.
    warm_up_ : int
        The first rows of a sequence, which get a simpler forecast and a wider spread.
    wild_rows_ : ndarray
        The training rows that were left out as wild.

    Examples
    --------
    >>> from gamma_core import Forecaster
    >>> import numpy as np
    >>> x = np.sin(np.arange(500) / 4)
    >>> mean, spread = Forecaster(horizon=5, random_state=0).fit(x[:400]).forecast(x)
    >>> mean.shape, bool(np.allclose(mean[449, :, 0], x[450:455], atol=1e-4))
    ((500, 5, 1), True)
    """

    horizon: Annotated[int, Field(ge=1, le=3000)] = 10
    targets: Any = None  # checked with the data
    random_state: Any = None
    order: Annotated[int, Field(ge=0, le=200)] | None = None
    beta: Annotated[float, Field(ge=0, lt=1)] | None = None
    n_units: Units | None = None
    season: Annotated[int, Field(ge=1, le=20_000)] | None = None

    _takes_far_values = True

    def fit(
        self,
        X: Any,
        y: Any = None,
        lengths: Lengths = None,
        sequences: ArrayLike | None = None,
        net: Any = None,
    ) -> Self:
        """Learn from a signal, and choose all settings on held-out parts of it.

        Parameters
        ----------
        X : array_like
            (time,), (time, channel), a pandas or xarray object, or a list of such sequences.
        y : None
            Ignored.
        lengths : array_like, optional
            The rows in each of several sequences.
        sequences : array_like, optional
            In place of `lengths`, each row's sequence id.
        net : estimator or array_like, optional
            A fitted net, or an array of its winner at each row. Its units then carry the local
            models, and a net also gives `order` and `beta` where those are None.
        """
        self._fit_afresh(X, y, lengths, sequences, net=net)
        return self

    @as_fitted
    def forecast(
        self,
        X: Any,
        steps: int | None = None,
        lengths: Lengths = None,
        rows: ArrayLike | slice | None = None,
    ) -> Forecast:
        """From each row, the next `steps` rows and their spread. No later row is read.

        Parameters
        ----------
        X, lengths : array_like
            As in `fit`.
        steps : int, optional
            At most `horizon`, which is the default.
        rows : int, slice or array_like, optional
            Forecast only from these: row numbers, a slice or a mask. -1 is the last row.

        Returns
        -------
        mean, spread : ndarray
            Both (row, lead, target), in the input's units. About 95% of values lie within two
            spreads of the mean.
        """
        if steps is not None and steps not in range(1, self.horizon + 1):
            raise InputError(
                f"steps must be from 1 to horizon={self.horizon}, not {steps!r};"
                " fit with a longer horizon, or use free_run, to see further"
            )
        series = self._read(X, lengths)
        return self._forecast(
            series, row_numbers(rows, len(series.values)), int(steps or self.horizon)
        )

    def predict(self, X: Any, lengths: Lengths = None) -> Floats:
        """The forecast of the row after each row: (time, target)."""
        return self.forecast(X, 1, lengths).mean[:, 0]

    @as_fitted
    def score(self, X: Any, y: Any = None, lengths: Lengths = None) -> float:
        """Minus the RMS error in training standard deviations, averaged over the leads."""
        series = self._read(X, lengths)
        history = standardised(series, self.mean_, self.scale_)
        rows = at_most(history.origins(self.horizon), 5000, np.random.default_rng(0))
        if not len(rows):
            raise InputError(f"X needs more than horizon={self.horizon} rows to be scored")
        truth = history.select(self.targets_).after(rows, self.horizon)
        return -mean_error(self.model_.predict(history, rows, self.horizon)[0] - truth)

    @as_fitted
    def stream(self) -> "ForecastStream":
        """A reader for one sequence that arrives in chunks."""
        return ForecastStream(self)

    @as_fitted
    def free_run(self, X: Any, steps: int) -> Floats:
        """Continue `X` for any number of `steps` by feeding forecasts back in: (step, channel)."""
        if not isinstance(steps, int | np.integer) or steps < 1:
            raise InputError(f"steps must be a positive whole number, not {steps!r}")
        if len(self.targets_) < self.n_features_in_:
            raise InputError("a free run feeds every column back in: fit with targets=None")
        past = standardised(self._read(X), self.mean_, self.scale_)
        return self.model_.free_run(past, int(steps)).T * self.scale_ + self.mean_

    def _fit(self, series: Series, net: Any = None) -> None:
        horizon, rng = int(self.horizon), np.random.default_rng(self.random_state)
        self.targets_ = target_positions(self.targets, self._channel_names(), self.n_features_in_)
        check_size(self.n_features_in_, len(self.targets_), horizon)
        values, self.wild_rows_ = tamed(series.values)
        self.mean_, spread = mean_and_spread(values)
        self.scale_ = np.where(spread > 0, spread, 1.0)
        history = standardised(Series(values, series.starts), self.mean_, self.scale_)
        history.values[spread == 0] = 0
        if self.season is None:
            self.seasons_ = find_seasons(history.select(self.targets_))
        else:
            self.seasons_ = (int(self.season),) if self.season > 1 else ()
        self.season_ = self.seasons_[0] if self.seasons_ else 1
        fixed = FixedChoices(self._fixed_settings(net), _winners(net, series))
        self.model_ = fit_model(
            history, self.targets_, horizon, self.seasons_, self.wild_rows_, fixed, rng
        )
        self.warm_up_ = self.model_.warm_up
        self.order_ = self.beta_ = self.n_units_ = None
        self.local_share_ = np.zeros((horizon, len(self.targets_)))
        if committee := self.model_.committee:
            best = committee.members[0]
            self.order_, self.beta_ = best.design.order, best.design.beta
            self.n_units_, self.local_share_ = len(best.units), committee.share[:, 0].T

    def _fixed_settings(self, net: Any) -> dict[str, Any]:
        lent: dict[str, Any] = {}
        if isinstance(net, NetParameters):
            lent = {"order": int(net.order), "beta": 0.0 if net.context == "delay" else net.beta}
        given = {name: self._checked()[name] for name in ("order", "beta", "n_units")}
        return lent | {name: value for name, value in given.items() if value is not None}

    def _forecast(self, series: Series, rows: Integers, steps: int) -> Forecast:
        history, scale = standardised(series, self.mean_, self.scale_), self.scale_[self.targets_]
        mean, spread = (np.empty((len(rows), steps, len(scale))) for _ in range(2))
        size = max(64, _BATCH_VALUES // self.n_features_in_)
        for first in range(0, len(rows), size):
            batch = slice(first, first + size)
            parts = self.model_.predict(history, rows[batch], steps)
            mean[batch], spread[batch] = (part.transpose(1, 2, 0) * scale for part in parts)
        mean += self.mean_[self.targets_]
        return Forecast(mean, spread)


class ForecastStream:
    """One sequence arriving in chunks. The forecasts equal those for the whole, up to rounding."""

    def __init__(self, model: Forecaster) -> None:
        self._model = model
        self.reset()

    def reset(self) -> None:
        """Start a new sequence, as after a gap."""
        self._past = np.empty((0, self._model.n_features_in_))

    def push(self, chunk: Any) -> Forecast:
        """The forecasts from the next rows. A refused chunk leaves the stream as it was."""
        model = self._model
        values = np.concatenate([self._past, model._read_chunk(chunk).values])
        new = np.arange(len(self._past), len(values))
        forecast = model._forecast(Series(values, np.array([0, len(values)])), new, model.horizon)
        self._past = values[-model.model_.reach() :].copy()
        return forecast


def _winners(net: Any, series: Series) -> Integers | None:
    if net is None:
        return None
    winners = np.asarray(net.predict(series) if hasattr(net, "predict") else net)
    if winners.shape != (len(series.values),) or winners.dtype.kind not in "iu":
        raise InputError("net must be a fitted net, or hold a unit's number for each row of X")
    return winners
