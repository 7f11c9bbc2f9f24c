"""The gamma paper's two-stage schedule, for the models with a fixed number of units."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gamma_core.errors import InputError
from gamma_core.kernels.context import even_weights, falling_weights, make_memory
from gamma_core.kernels.schedule import make_stage
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.train.loop import Training
from gamma_core.kernels.train.net import make_net, units_of
from gamma_core.kernels.train.samples import make_samples
from gamma_core.models.base import GammaModel
from gamma_core.models.parameters import ScheduleParameters
from gamma_core.models.training_set import TrainingSet, prepare

_WORK_PER_CALL = 4_000_000_000  # a fraction of a second, after which Python can see Ctrl-C


class AnnealedModel(ScheduleParameters, GammaModel):
    def _kernel(self, samples: int, bundled: bool) -> tuple[Callable[..., None], Any]:
        """The training kernel for one fit or for a bundle, and its neighbourhood."""
        raise NotImplementedError

    def _train(self, data: TrainingSet, rng: np.random.Generator) -> NDArray[np.float32]:
        return self._anneal([self._with_first_units(data, rng)], [rng])[0]

    def _with_first_units(self, data: TrainingSet, rng: np.random.Generator) -> TrainingSet:
        n_units = self._checked()["n_units"]
        if data.init is None:
            return data._replace(init=data.draw_units(n_units, rng))
        if len(data.init) != n_units:
            raise InputError(f"init has {len(data.init)} units, but the model has {n_units}")
        return data

    def _anneal(
        self, sets: Sequence[TrainingSet], rngs: Sequence[np.random.Generator]
    ) -> NDArray[np.float32]:
        """Train on one set or on a bundle of them. Returns (set, unit, tap, channel)."""
        starts = np.array([data.init for data in sets])
        if not self.epochs:
            return starts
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
    started = [m._start_fit(X, None, sizes) for m, (X, sizes) in zip(models, signals, strict=True)]
    fresh = [model for model, _ in started]
    sets, finishes = zip(*(prepare(*fit) for fit in started), strict=True)
    if len(set(map(_common_ground, fresh, sets))) > 1:
        return False
    rngs = [np.random.default_rng(model.random_state) for model in fresh]
    lanes = [m._with_first_units(data, rng) for m, data, rng in zip(fresh, sets, rngs, strict=True)]
    spare = TILE - len(lanes)
    trained = fresh[0]._anneal(lanes + lanes[:1] * spare, rngs + rngs[:1] * spare)
    for model, copy, finish, units in zip(models, fresh, finishes, trained, strict=False):
        finish(units)
        model.__dict__ = copy.__dict__
    return True


def _common_ground(model: AnnealedModel, data: TrainingSet) -> tuple[Any, ...]:
    params = repr(model._checked() | {"beta": None})
    return type(model), params, data.samples.shape, data.starts.tobytes()
