"""Neural gas: NG at order 0, MNG at order 1, and γ-NG above."""

from collections.abc import Callable
from typing import Any

from gamma_core.kernels.train.bundle.gas import make_gases, train_gases
from gamma_core.kernels.train.gas import make_gas, train_gas
from gamma_core.models.annealed import AnnealedModel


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

    def _kernel(self, samples: int, bundled: bool) -> tuple[Callable[..., None], Any]:
        if bundled:
            return train_gases, make_gases(int(self.n_units))
        return train_gas, make_gas(int(self.n_units), samples)
