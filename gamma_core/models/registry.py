"""The models by their names in configs. Only `model_class` imports numba and scikit-learn."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np

from gamma_core.errors import InputError
from gamma_core.fingerprint import source_digest
from gamma_core.models.parameters import NetParameters

_PACKAGE = "gamma_core.models."
# Name: the estimator, and the class that declares its parameters.
_CLASSES = {
    "som": ("som.SOM", "parameters.SOMParameters"),
    "ng": ("neural_gas.NeuralGas", "parameters.ScheduleParameters"),
    "gng": ("growing.gng.GrowingNeuralGas", "growing.parameters.GNGParameters"),
    "gcs": ("growing.gcs.GrowingCellStructures", "growing.parameters.GCSParameters"),
}
MODELS = {name: _PACKAGE + classes[0].rpartition(".")[0] for name, classes in _CLASSES.items()}


def _load(name: str, position: int) -> Any:
    if name not in _CLASSES:
        raise InputError(f"unknown model {name!r}: choose from {', '.join(_CLASSES)}")
    module, _, attribute = _CLASSES[name][position].rpartition(".")
    return getattr(import_module(_PACKAGE + module), attribute)


def model_class(name: str) -> Any:
    return _load(name, 0)


def parameter_names(name: str) -> list[str]:
    """What a config may set. A sweep derives `random_state` from the replicate."""
    return [field.name for field in fields(_load(name, 1)) if field.name != "random_state"]


def canonical_params(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """`params` checked, with defaults filled in and without those that have no effect."""
    declared: NetParameters = _load(name, 1)(**params)
    values = declared._checked()
    if declared.init is not None:
        try:
            values["init"] = np.asarray(declared.init, float).tolist()
        except (TypeError, ValueError):
            raise InputError("init must be an array of numbers") from None
    return values


def training_digest(name: str) -> str:
    """A digest of the code that decides what this model's `fit` learns."""
    return source_digest(MODELS[name], without=(_PACKAGE + "readouts",))
