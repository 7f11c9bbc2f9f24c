"""The gamma paper's two-stage schedule, for the models with a fixed number of units."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.errors import InputError
from gamma_core.kernels.lessons import make_lessons
from gamma_core.kernels.memory import even_weights, falling_weights, make_memory
from gamma_core.kernels.net import make_net, units_of
from gamma_core.kernels.schedule import make_stage
from gamma_core.kernels.training import Course
from gamma_core.models.base import GammaModel, Task
from gamma_core.models.parameters import ScheduleParameters

_WORK_PER_CALL = 4_000_000_000  # a fraction of a second, after which Python can see Ctrl-C


class Entrant(NamedTuple):
    """A task about to be trained."""

    task: Task
    start: NDArray[np.float32]  # (unit, tap, channel)
    rng: np.random.Generator


def enter(task: Task, n_units: int, rng: np.random.Generator) -> Entrant:
    start = task.draw_units(n_units, rng) if task.init is None else task.init
    if len(start) != n_units:
        raise InputError(f"init has {len(start)} units, but the model has {n_units}")
    return Entrant(task, start, rng)


class AnnealedModel(ScheduleParameters, GammaModel):
    def _anneal(
        self, entrants: Sequence[Entrant], train: Callable[..., None], neighbourhood: Any
    ) -> NDArray[np.float32]:
        """Train one task or a bundle of them. Returns (task, unit, tap, channel)."""
        tasks, starts, rngs = zip(*entrants, strict=True)
        if not self.epochs:
            return np.array(starts)
        n_units, order, (length, channels) = len(starts[0]), tasks[0].order, tasks[0].samples.shape
        units = np.reshape(starts, (len(tasks), n_units, -1))
        lessons = make_lessons([task.samples for task in tasks], tasks[0].starts, rngs)
        width = (self.first_width or 0.1 * n_units, self.last_width)
        batch = max(1, _WORK_PER_CALL // (length * (units.size + 50 * n_units * len(tasks))))
        for alpha, weight_rate in (
            (even_weights(order), self.weight_rate),
            (falling_weights(order), self.tuning_weight_rate),
        ):
            memory = make_memory(alpha, [task.beta for task in tasks], channels)
            context_rate = self.context_rate if order else weight_rate
            stage = make_stage(int(self.epochs) * length, width, weight_rate, context_rate)
            net = make_net(units * memory.gain)
            for first in range(0, self.epochs, batch):
                epochs = (first, min(first + batch, int(self.epochs)))
                train(Course(net, memory, lessons, stage, epochs), neighbourhood)
            units = units_of(net) / memory.gain
        return units.reshape(len(tasks), n_units, order + 1, channels)
