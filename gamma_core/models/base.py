"""What every model's `fit` shares: checks, scaling, and the kinds of context."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gamma_core.errors import InputError
from gamma_core.inputs import LARGEST, Floats, Integers, Series, mean_and_spread
from gamma_core.kernels.linear import product
from gamma_core.models.conditioning import Conditioner, whole_blocks
from gamma_core.models.contexts import context_of, filtered_taps, fit_metric, memory_of, to_space
from gamma_core.models.expectations import learn_expectations
from gamma_core.models.readouts import Readouts
from gamma_core.models.training_set import TrainingSet

MAX_COMPONENTS = 100_000
MAX_METRIC_COMPONENTS = 2_000
MAX_NUMBERS = 1_000_000_000
_FARTHEST_INIT = 1e15  # in units of the data's spread; float32 distances overflow soon after


Restore = Callable[
    [NDArray[Any]], Floats
]  # takes trained units back out of the training set's space


class Fit(NamedTuple):
    """A fit that lacks only its training."""

    model: Any  # a copy, so that a refused or interrupted fit leaves an earlier one whole
    data: TrainingSet
    rng: np.random.Generator
    finish: Callable[[NDArray[np.float32]], None]  # gives the trained units to the original


class GammaModel(Readouts):
    """A set of units with gamma memory. Subclasses say how the units are trained."""

    def _fit(self, series: Series) -> None:
        data, learn = self._pose(series)
        learn(self._train(data, np.random.default_rng(self.random_state)))

    def fit_predict(self, X: Any, y: None = None, lengths: ArrayLike | None = None) -> Integers:
        return self.fit(X, y, lengths).predict(X, lengths)

    def fit_transform(self, X: Any, y: None = None, lengths: ArrayLike | None = None) -> Floats:
        return self.fit(X, y, lengths).transform(X, lengths)

    def _train(self, data: TrainingSet, rng: np.random.Generator) -> NDArray[np.float32]:
        """Return the trained units as (unit, tap, channel), in the training set's space."""
        raise NotImplementedError

    def _begin_fit(self, X: Any, lengths: ArrayLike | None) -> Fit:
        fresh, series = self._start_fit(X, None, lengths)
        data, learn = fresh._pose(series)

        def finish(units: NDArray[np.float32]) -> None:
            learn(units)
            self.__dict__ = fresh.__dict__

        return Fit(fresh, data, np.random.default_rng(self.random_state), finish)

    def _pose(self, raw: Series) -> tuple[TrainingSet, Callable[..., None]]:
        """The data, and the function that takes on its trained units."""
        n_units = self._checked()["n_units"]
        self._check_size(n_units, len(raw.values))
        signal = Conditioner(self.downsample, self.detrend, self.n_features_in_).apply(raw)
        series = whole_blocks(signal.series, self.downsample)
        if not len(series.values):
            raise InputError(f"no sequence has the downsample={self.downsample} rows of one block")
        init = None if self.init is None else _as_units(self.init, self.order, self.n_features_in_)
        self.mean_, spread = mean_and_spread(series.values)
        self.scale_ = np.where(self.standardize & (spread > 0), spread, 1.0)
        self.metric_ = None
        pose = self._pose_recurrent if context_of(self) == "winner" else self._pose_filtered
        data, restore = pose(series, init)

        def learn(units: NDArray[np.float32]) -> None:
            self.prototypes_ = restore(units) * self.scale_ + self.mean_
            if self.epochs == 0 and init is not None and init.shape == self.prototypes_.shape:
                self.prototypes_ = init
            self.__dict__ |= learn_expectations(self, raw, spread)._asdict()
            self.metadata_ = {}

        return data, learn

    def _pose_recurrent(self, series: Series, init: Floats | None) -> tuple[TrainingSet, Restore]:
        samples = (series.values - self.mean_) / self.scale_
        start = None if init is None else (init - self.mean_) / self.scale_
        return self._pose_scaled(samples, series.starts, self.order, start)

    def _pose_filtered(self, series: Series, init: Floats | None) -> tuple[TrainingSet, Restore]:
        memory, features = memory_of(self), filtered_taps(self, series)
        start = None if init is None else to_space(self, init, self.mean_, memory)
        if self.context != "delay":
            past, future = range(-self.memory, 1), range(1, self.horizon + 1)
            scaled = Series((series.values - self.mean_) / self.scale_, series.starts)
            metric = fit_metric(features, scaled, past if self.context == "signal" else future)
            self.metric_, features = metric.forward, product(features, metric.forward)
            start = None if start is None else product(start, metric.forward)
        start = None if start is None else start[:, None]
        data, unscale = self._pose_scaled(features, series.starts, 0, start)

        def restore(trained: NDArray[np.float32]) -> Floats:
            units = unscale(trained)[:, 0]
            if self.context != "delay":
                units = product(units, metric.backward)
            return (units / memory.gain).reshape(len(units), self.order + 1, -1)

        return data, restore

    def _pose_scaled(
        self, samples: Floats, starts: Integers, order: int, init: Floats | None
    ) -> tuple[TrainingSet, Restore]:
        """Training is in float32, after dividing by a power of two, which changes no digit."""
        size = max(samples.max(), -samples.min()) or (1.0 if init is None else abs(init).max())
        unit = 2.0 ** math.frexp(size)[1]
        start = None
        if init is not None:
            if self.epochs and abs(init).max() > _FARTHEST_INIT * unit:
                raise InputError("init lies too far from the data: give it in the input's units")
            start = (init / unit).astype(np.float32)
        scaled = np.divide(samples, unit, out=np.empty(samples.shape, np.float32))
        data = TrainingSet(scaled, starts, order, float(self.beta), start, order != self.order)
        return data, lambda units: units.astype(float, order="C") * unit

    def _check_size(self, n_units: int, rows: int) -> None:
        kind, components = context_of(self), (self.order + 1) * self.n_features_in_
        widest = MAX_COMPONENTS if kind in ("winner", "delay") else MAX_METRIC_COMPONENTS
        if components > widest:
            raise InputError(
                f"(order + 1) × channels is {components:,}, over the limit of {widest:,};"
                " X must have the shape (time, channel)"
            )
        sizes = {
            "n_units × (order + 1) × channels": n_units * components,
            "n_units × horizon × channels": n_units * self.horizon * self.n_features_in_,
            "downsample × horizon × channels": self.downsample * self.horizon * self.n_features_in_,
            "detrend × channels": self.detrend * self.n_features_in_,
        }
        if kind != "winner":
            sizes["rows × (order + 1) × channels"] = rows * components // self.downsample
        for name, size in sizes.items():
            if size > MAX_NUMBERS:
                raise InputError(f"{name} is {size:,}, over the limit of {MAX_NUMBERS:,}")


def _as_units(init: ArrayLike, order: int, channels: int) -> Floats:
    """`init` as (unit, tap, channel). Given without taps, every tap gets the unit's weight."""
    units = np.array(init, dtype=float, order="C")
    if units.ndim == 1 and channels == 1:
        units = units[:, None]
    if units.ndim == 2 and units.shape[1] == channels:
        units = np.repeat(units[:, None], order + 1, axis=1)
    if units.shape[1:] != (order + 1, channels) or not len(units):
        raise InputError(
            f"init must have the shape (unit, {order + 1}, {channels}) for order={order} and"
            f" {channels} channel(s), not {np.shape(init)}"
        )
    if not (np.abs(units) <= LARGEST).all():
        raise InputError("init must be finite")
    return units
