"""A cell's units, and how well its output graph keeps the data's topology."""

from typing import Any

import numpy as np

from gamma_core.registry import Variable, register_measure
from gamma_core.sweep.cell import Cell


@register_measure(
    "topology",
    variables={
        "phi": Variable("topographic function", dims=("k",)),
        "topographic_error": Variable("topographic error"),
        "units": Variable("units"),
        "units_used": Variable("units that win on the training data", higher_is_better=True),
        "meshes": Variable("separate meshes"),
    },
)
def topology(cell: Cell) -> dict[str, Any]:
    from gamma_core.metrics.topology import preservation

    model = cell.model
    values: dict[str, Any] = {"units_used": np.count_nonzero(np.bincount(cell.winners("train")))}
    if not hasattr(model, "prototypes_"):
        return values
    values["units"] = units = len(model.prototypes_)
    adjacency = getattr(model, "adjacency_", None)
    if adjacency is None or units < 2 or not hasattr(model, "best_units"):
        return values
    winners, runners_up = model.best_units(cell.x("train"), cell.lengths("train"))
    phi, error = preservation(adjacency, winners, runners_up, getattr(model, "near_", None))
    return values | {
        "phi": phi,
        "k": range(1 - units, units),
        "topographic_error": error,
        "meshes": getattr(model, "n_meshes_", 1),
    }
