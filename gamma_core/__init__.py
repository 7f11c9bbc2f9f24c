"""Self-organising networks with gamma memory for time series."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gamma_core import datasets, metrics, plot
    from gamma_core.models.gcs import GrowingCellStructures
    from gamma_core.models.gng import GrowingNeuralGas
    from gamma_core.models.neural_gas import NeuralGas
    from gamma_core.models.som import SOM
    from gamma_core.models.storage import load_model
    from gamma_core.sweep.choose import choose_cell
    from gamma_core.sweep.results import load_cell, open_cube
    from gamma_core.sweep.surrogates import recurrence_with_surrogates

__all__ = [
    "SOM",
    "GrowingCellStructures",
    "GrowingNeuralGas",
    "NeuralGas",
    "choose_cell",
    "datasets",
    "load_cell",
    "load_model",
    "metrics",
    "open_cube",
    "plot",
    "recurrence_with_surrogates",
]

# Names load on first use, so that `gamma-sweep --help` is quick and a fit imports no Dask.
_HOMES = {
    "SOM": "models.som",
    "GrowingCellStructures": "models.gcs",
    "GrowingNeuralGas": "models.gng",
    "NeuralGas": "models.neural_gas",
    "choose_cell": "sweep.choose",
    "load_cell": "sweep.results",
    "load_model": "models.storage",
    "open_cube": "sweep.results",
    "recurrence_with_surrogates": "sweep.surrogates",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
