"""The gamma paper's two-stage schedule, for the models with a fixed number of units."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gamma_core.errors import InputError
from gamma_core.kernels.context import even_weights, falling_weights, make_memory
from gamma_core.kernels.schedule import make_stage
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.train.loop import Training
from gamma_core.kernels.train.net import make_net, units_of
from gamma_core.kernels.train.samples import make_samples
from gamma_core.models.base import Fit, GammaModel
from gamma_core.models.parameters import ScheduleParameters
from gamma_core.models.training_set import TrainingSet

_WORK_PER_CALL = 4_000_000_000  # a fraction of a second, after which Python can see Ctrl-C


class Entrant(NamedTuple):
    """A data about to be trained."""

    data: TrainingSet
    start: NDArray[np.float32]  # (unit, tap, channel)
    rng: np.random.Generator


def enter(data: TrainingSet, n_units: int, rng: np.random.Generator) -> Entrant:
    start = data.draw_units(n_units, rng) if data.init is None else data.init
    if len(start) != n_units:
        raise InputError(f"init has {len(start)} units, but the model has {n_units}")
    return Entrant(data, start, rng)


class AnnealedModel(ScheduleParameters, GammaModel):
    def _kernel(self, samples: int, bundled: bool) -> tuple[Callable[..., None], Any]:
        """The training kernel for one fit or for a bundle, and its neighbourhood."""
        raise NotImplementedError

    def _train(self, data: TrainingSet, rng: np.random.Generator) -> NDArray[np.float32]:
        return self._anneal([self._enter(data, rng)])[0]

    def _enter(self, data: TrainingSet, rng: np.random.Generator) -> Entrant:
        return enter(data, int(self.n_units), rng)

    def _anneal(self, entrants: Sequence[Entrant]) -> NDArray[np.float32]:
        """Train one data or a bundle of them. Returns (data, unit, tap, channel)."""
        sets, starts, rngs = zip(*entrants, strict=True)
        if not self.epochs:
            return np.array(starts)
        n_units, order, (length, channels) = len(starts[0]), sets[0].order, sets[0].samples.shape
        units = np.reshape(starts, (len(sets), n_units, -1))
        samples = make_samples([data.samples for data in sets], sets[0].starts, rngs)
        train, neighbourhood = self._kernel(length, len(sets) > 1)
        width = (self.first_width or 0.1 * n_units, self.last_width)
        batch = max(1, _WORK_PER_CALL // (length * (units.size + 50 * n_units * len(sets))))
        for alpha, weight_rate in (
            (even_weights(order), self.weight_rate),
            (falling_weights(order), self.tuning_weight_rate),
        ):
            memory = make_memory(alpha, [data.beta for data in sets], channels)
            context_rate = self.context_rate if order else weight_rate
            stage = make_stage(int(self.epochs) * length, width, weight_rate, context_rate)
            net = make_net(units * memory.gain)
            for first in range(0, self.epochs, batch):
                epochs = (first, min(first + batch, int(self.epochs)))
                train(Training(net, memory, samples, stage, epochs), neighbourhood)
            units = units_of(net) / memory.gain
        return units.reshape(len(sets), n_units, order + 1, channels)


def fit_bundle(
    models: Sequence[AnnealedModel], signals: Sequence[tuple[Any, ArrayLike | None]]
) -> bool:
    """Fit up to sixteen models side by side, each on its (X, lengths), exactly as `fit` would.

    They may differ in their data's values, β, `init` and seed. If they differ in more, this
    returns False and leaves them as they were.
    """
    fits = [model._begin_fit(*signal) for model, signal in zip(models, signals, strict=True)]
    if len({_common_ground(fit) for fit in fits}) > 1:
        return False
    entrants = [fit.model._enter(fit.data, fit.rng) for fit in fits]
    spare_lanes = entrants[:1] * (TILE - len(fits))
    for fit, units in zip(fits, fits[0].model._anneal(entrants + spare_lanes), strict=False):
        fit.finish(units)
    return True


def _common_ground(fit: Fit) -> tuple[Any, ...]:
    params = repr(fit.model._checked() | {"beta": None})
    return type(fit.model), params, fit.data.samples.shape, fit.data.starts.tobytes()
