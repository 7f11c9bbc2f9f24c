"""How far samples lie from their winners."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.errors import InputError
from gamma_core.inputs import as_values
from gamma_core.kernels.measure.ranks import ranked_distance
from gamma_core.kernels.table import PAIR, aligned
from gamma_core.metrics.inputs import as_units

_WIDTHS = 21  # ranks beyond this many widths have h under 10⁻⁹


def quantization_error(x: ArrayLike, weights: ArrayLike, winners: ArrayLike) -> float:
    """The mean Euclidean distance from x(n) to its winner's row of `weights` (unit, channel).

    Examples
    --------
    >>> from gamma_core import metrics
    >>> metrics.quantization_error([1.0, 8.0], weights=[[0.0], [5.0]], winners=[0, 1])
    2.0
    """
    x, weights = as_values(x), as_values(weights, "weights")
    if x.shape[1] != weights.shape[1]:
        raise InputError(f"x has {x.shape[1]} channels, but weights have {weights.shape[1]}")
    winners = as_units(winners, "winners", steps=len(x), n_units=len(weights))
    error = x - weights.take(winners, axis=0)
    unit = 2.0 ** math.frexp(max(error.max(), -error.min()))[1]  # so that no square vanishes
    error /= unit
    return float(np.sqrt(np.einsum("nc,nc->n", error, error)).mean() * unit)


def neural_gas_cost(x: ArrayLike, units: ArrayLike, width: float = 1.0) -> float:
    """The mean over rows of Σ h d / (2 Σ h), which a neural gas of width λ descends.

    The sums are over `units` (unit, channel), d is the squared distance, and h = exp(−rank / λ).
    As `width` falls to 0, it becomes half the winner's mean d.

    Examples
    --------
    >>> from gamma_core import metrics
    >>> round(metrics.neural_gas_cost([[1.0]], units=[[0.0], [5.0]], width=0.01), 6)
    0.5
    """
    x, units = as_values(x), as_values(units, "units")
    if x.shape[1] != units.shape[1]:
        raise InputError(f"x has {x.shape[1]} channels, but units have {units.shape[1]}")
    if not 0 < width < math.inf:
        raise InputError(f"width must be above 0, not {width!r}")
    pulls = np.exp(-np.arange(min(len(units), math.ceil(_WIDTHS * width))) / width)
    block = aligned((x.shape[1] + len(pulls), PAIR), np.float64, 0)
    total = ranked_distance(units, x, pulls, block)
    return float(total / (2 * pulls.sum() * len(x)))
