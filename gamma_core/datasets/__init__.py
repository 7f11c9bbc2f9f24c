"""Generators, file readers and splits.

Names load on first use, so that checking a config imports neither numpy nor pandas.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Dataset": "dataset",
    "DatasetSpec": "spec",
    "Signal": "signal",
    "ar1": "generators",
    "build": "building",
    "gaussian_clouds": "clouds",
    "logistic": "generators",
    "lorenz": "generators",
    "mackey_glass": "generators",
    "read": "reading",
    "rossler": "generators",
    "synthetic_pixels": "clouds",
    "white_noise": "generators",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
