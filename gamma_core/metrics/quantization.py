"""How far samples lie from their winners."""

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.errors import InputError
from gamma_core.inputs import as_values
from gamma_core.metrics.inputs import as_units


def quantization_error(x: ArrayLike, weights: ArrayLike, winners: ArrayLike) -> float:
    """The mean Euclidean distance from x(n) to its winner's row of `weights` (unit, channel)."""
    x, weights = as_values(x), as_values(weights, "weights")
    if x.shape[1] != weights.shape[1]:
        raise InputError(f"x has {x.shape[1]} channels, but weights have {weights.shape[1]}")
    winners = as_units(winners, "winners", steps=len(x), n_units=len(weights))
    error = x - weights.take(winners, axis=0)
    return float(np.sqrt(np.einsum("nc,nc->n", error, error)).mean())
