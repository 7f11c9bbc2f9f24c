"""A fitted model's recurrence measures, beside those that it gives for surrogate series."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gamma_core.metrics.embedding import first_steps
from gamma_core.metrics.inputs import as_count
from gamma_core.metrics.rqa import LINE_MEASURES, recurrence
from gamma_core.metrics.surrogates import iaaft_surrogate, shuffled_surrogate

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

_MEASURES = ("rate", *LINE_MEASURES)
_SURROGATES = {"shuffled": shuffled_surrogate, "iaaft": iaaft_surrogate}


def recurrence_with_surrogates(
    model: "GammaModel",
    x: Any,
    lengths: ArrayLike | None = None,
    *,
    n_surrogates: int = 19,
    window: int = 1000,
    rate: float = 0.02,
    theiler: int = 1,
    seed: int | None = 0,
) -> xr.Dataset:
    """RQA of `model`'s states on `x`, and on surrogates of `x` that it encodes in the same way.

    A filtered, quantised state has diagonal lines even on noise, so its determinism means little
    alone. Beating "shuffled" shows that the order of the rows matters; beating "iaaft" shows
    structure that a linear process with the same values and spectrum lacks.

    The first `window` steps are used, a step being the model's `downsample` rows.

    Returns
    -------
    xarray.Dataset
        Each measure over `state` ("quantised", "unquantised"), `series` ("original", "shuffled",
        "iaaft") and `surrogate`, along which the original repeats. `p_value(measure, state,
        series)` is the one-sided rank test of the original being higher. It is at least
        1/(n_surrogates + 1), and NaN for the original itself or where its measure is undefined.

    Examples
    --------
    >>> from gamma_core import NeuralGas, datasets, recurrence_with_surrogates
    >>> x = datasets.mackey_glass(400)
    >>> net = NeuralGas(40, order=3, context="signal", random_state=0).fit(x)
    >>> p = recurrence_with_surrogates(net, x).p_value
    >>> float(p.sel(measure="longest_diagonal", state="unquantised", series="shuffled"))
    0.05
    """
    model = model._snapshot()
    count = as_count(n_surrogates, "n_surrogates", 1)
    values, starts = model._read(x, lengths)
    rows, steps = first_steps(np.diff(starts), model.downsample, as_count(window, "window", 2))
    values, sizes = values[: rows[-1] + 1], np.diff(np.unique(starts.clip(max=rows[-1] + 1)))
    scale = np.tile(model.scale_, model.order + 1)

    def measured(series: np.ndarray) -> list[list[float]]:
        encodings = model.transform(series, sizes), model.states(series, sizes)
        found = [
            recurrence(e[rows] / scale, rate, theiler=theiler, lengths=steps) for e in encodings
        ]
        return [[getattr(one, name) for name in _MEASURES] for one in found]

    rng = np.random.default_rng(seed)
    table = [[measured(values)] * count]
    for make in _SURROGATES.values():
        table.append([measured(make(values, rng, lengths=sizes)) for _ in range(count)])
    results = xr.DataArray(
        np.array(table, float),
        dims=("series", "surrogate", "state", "measure"),
        coords={
            "series": ["original", *_SURROGATES],
            "state": ["quantised", "unquantised"],
            "measure": list(_MEASURES),
        },
    ).transpose("measure", "state", "series", "surrogate")
    original = results.sel(series="original", surrogate=0, drop=True)
    p_value = (1 + (results >= original).sum("surrogate")) / (1 + count)
    p_value = p_value.where(original.notnull() & (p_value.series != "original"))
    return results.to_dataset("measure").assign(p_value=p_value)
