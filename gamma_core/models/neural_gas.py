"""Neural gas: NG at order 0, MNG at order 1, and γ-NG above."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gamma_core.kernels.emitter import TILE
from gamma_core.kernels.gas import make_gas, train_gas
from gamma_core.kernels.gases import make_gases, train_gases
from gamma_core.models.annealed import AnnealedModel, enter
from gamma_core.models.base import Fit, Task


class NeuralGas(AnnealedModel):
    """Units that move towards each step by their rank, h = exp(−rank / λ).

    It has no output graph, and quantises better than a SOM of the same size.

    Parameters
    ----------
    n_units : the number of units. The gamma paper uses a tenth of the number of samples.
    order : the number of context taps, K. 0 is the static model and 1 the merge model.
    beta : trades resolution, 1 − β, for memory depth, K / (1 − β).
    epochs : passes over the data in each of the two stages. 0 keeps `init`.
    context : "winner" is the paper's, built from the previous winner. "signal" filters the signal
        itself and best recalls its last `memory` steps; "forecast" does so for its next `horizon`
        steps; "delay" is a plain delay line.
    memory, horizon : the steps back that "signal" fits, and the steps ahead that are forecast.
    downsample : a step is the mean of this many rows.
    detrend : subtract the trailing mean of this many rows; 0 for none.
    init : starting units, (unit, order + 1, channel) in the input's units; None draws them.
    standardize : give every channel the same spread.
    random_state : a seed. The same one gives the same bits on any CPU.
    first_width, last_width : λ at the ends of each stage; None is a tenth of the units.
    weight_rate, tuning_weight_rate : ε_w as (first, last), in stages 1 and 2.
    context_rate : ε_c as (first, last), in both stages.

    Attributes
    ----------
    prototypes_ : (unit, order + 1, channel), holding w, c_1 .. c_K in the input's units.
    """

    def _train(self, task: Task, rng: np.random.Generator) -> NDArray[np.float32]:
        entrant = enter(task, int(self.n_units), rng)
        return self._anneal([entrant], train_gas, make_gas(int(self.n_units), len(task.samples)))[0]


def fit_bundle(gases: Sequence[NeuralGas], signals: Sequence[tuple[Any, ArrayLike | None]]) -> bool:
    """Fit up to sixteen gases side by side, each on its (X, lengths), exactly as `fit` would.

    They may differ in their data's values, β, `init` and seed. If they differ in more, this
    returns False and leaves them as they were.
    """
    fits = [gas._begin_fit(*signal) for gas, signal in zip(gases, signals, strict=True)]
    if len({_course(fit) for fit in fits}) > 1:
        return False
    n_units = int(gases[0].n_units)
    entrants = [enter(fit.task, n_units, fit.rng) for fit in fits]
    entrants += entrants[:1] * (TILE - len(fits))  # spare lanes
    trained = gases[0]._anneal(entrants, train_gases, make_gases(n_units))
    for fit, units in zip(fits, trained, strict=False):
        fit.finish(units)
    return True


def _course(fit: Fit) -> tuple[Any, ...]:
    params = repr(fit.model._checked() | {"beta": None})
    return params, fit.task.samples.shape, fit.task.starts.tobytes()
