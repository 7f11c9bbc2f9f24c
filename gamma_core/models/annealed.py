"""The gamma paper's two-stage schedule, for the models with a fixed number of units."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gamma_core.errors import InputError
from gamma_core.kernels.lessons import make_lessons
from gamma_core.kernels.memory import even_weights, falling_weights, make_memory
from gamma_core.kernels.schedule import make_stage
from gamma_core.kernels.table import from_table
from gamma_core.kernels.training import make_net
from gamma_core.models.base import GammaModel, Task
from gamma_core.models.parameters import ScheduleParameters

_WORK_PER_CALL = 4_000_000_000  # a fraction of a second, after which Python can see Ctrl-C


class AnnealedModel(ScheduleParameters, GammaModel):
    def _anneal(
        self,
        task: Task,
        rng: np.random.Generator,
        n_units: int,
        train: Callable[..., None],
        neighbourhood: Any,
    ) -> NDArray[np.float32]:
        start = task.draw_units(n_units, rng) if task.init is None else task.init
        if len(start) != n_units:
            raise InputError(f"init has {len(start)} units, but the model has {n_units}")
        if not self.epochs:
            return start
        units, (length, channels) = start.reshape(n_units, -1), task.samples.shape
        lessons = make_lessons(task.samples, task.starts, rng)
        width = (self.first_width or 0.1 * n_units, self.last_width)
        batch = max(1, _WORK_PER_CALL // (length * (units.size + 50 * n_units)))
        for alpha, weight_rate in (
            (even_weights(task.order), self.weight_rate),
            (falling_weights(task.order), self.tuning_weight_rate),
        ):
            memory = make_memory(alpha, task.beta, channels)
            context_rate = self.context_rate if task.order else weight_rate
            stage = make_stage(int(self.epochs) * length, width, weight_rate, context_rate)
            net = make_net(units * memory.gain)
            for first in range(0, self.epochs, batch):
                epochs = (first, min(first + batch, int(self.epochs)))
                train(net, memory, lessons, stage, epochs, neighbourhood)
            units = from_table(net.table, n_units) / memory.gain
        return units.reshape(start.shape)
