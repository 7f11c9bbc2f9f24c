"""One way to set up, fit and store a sweep's model, be it one of our nets or a plugin's."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from gamma_core.errors import InputError
from gamma_core.fingerprint import Site, code_digest
from gamma_core.registry import MODELS, arguments_of
from gamma_core.sweep.store.records import Record, as_array

Params = dict[str, Any]
_SET_BY_THE_SWEEP = ("random_state", "n_jobs", "progress")
_PLAIN = (type(None), bool, int, float, str)


def parameter_names(model: str) -> list[str]:
    """What a config may set."""
    return [name for name in MODELS[model].arguments if name not in _SET_BY_THE_SWEEP]


def canonical_params(model: str, given: Mapping[str, Any]) -> Params:
    """What the model takes of `given`, checked, with its defaults, less what has no effect."""
    kind = MODELS[model]
    params = {name: value for name, value in given.items() if name in kind.arguments}
    if kind.parameters is None:
        defaults = {name: kind.arguments[name].default for name in parameter_names(model)}
        for name, default in defaults.items():
            if default is kind.arguments[name].empty and name not in params:
                raise InputError(f"{model} needs a value of `{name}`")
        return {name: v for name, v in defaults.items() if type(v) in _PLAIN} | params
    values = kind.parameters(**params)._checked()
    if (init := params.get("init")) is not None:
        try:
            values["init"] = init if isinstance(init, str) else np.asarray(init, float).tolist()
        except (TypeError, ValueError):
            raise InputError("init must be an array of numbers") from None
    return values


def sites_of(model: str) -> list[Site]:
    kind = MODELS[model]
    return [kind.site, *([Site(*kind.target.split(":"))] if isinstance(kind.target, str) else [])]


def training_digest(model: str) -> str:
    """Of the code that decides what this model's `fit` learns."""
    return code_digest(*sites_of(model), calls=("fit",))


def unfitted(model: str, params: Params, replicate: int) -> Any:
    kind = MODELS[model]
    ours = {"random_state": replicate, "n_jobs": 1}  # a sweep's cores each have their own cells
    return kind.estimator(**params, **{k: v for k, v in ours.items() if k in kind.arguments})


def fit(name: str, model: Any, values: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """Returns the winner at each row, if the fit has had to find them."""
    if MODELS[name].is_ours:
        return model._fit_afresh(values, None, lengths)
    call(model, "fit", values, lengths)
    return None


def call(model: Any, method: str, values: np.ndarray, lengths: np.ndarray) -> Any:
    """`fit` or `predict`. A plugin gets copies, since later cells share the arrays."""
    if not type(model).__module__.startswith("gamma_core."):
        values, lengths = values.copy(), lengths.copy()
    extra = {"lengths": lengths} if _takes_lengths(getattr(type(model), method)) else {}
    return getattr(model, method)(values, **extra)


def to_record(model: Any) -> Record:
    """Empty for a plugin's model that holds more than numbers, texts and arrays of them."""
    from gamma_core import storage

    if storage.can_save(model):
        return storage.to_record(model)
    state = getattr(model, "__dict__", None)
    if state is None or hasattr(model, "__slots__") or not all(map(_is_plain, state.values())):
        return {}
    plain = {name: value for name, value in state.items() if type(value) in _PLAIN}
    arrays = {f"array.{name}": np.asarray(state[name]) for name in state.keys() - plain.keys()}
    return {"attributes": as_array(plain), **arrays}


def from_record(model: str, record: Record) -> Any:
    """The fitted model, or None if it has to be fitted again."""
    if "header" in record:
        from gamma_core import storage

        return storage.from_record({k: v for k, v in record.items() if k != "train_seconds"})
    if "attributes" not in record:
        return None
    restored = object.__new__(MODELS[model].estimator)
    vars(restored).update(json.loads(record["attributes"].tobytes()))
    vars(restored).update({k[6:]: v[()] for k, v in record.items() if k.startswith("array.")})
    return restored


def _is_plain(value: Any) -> bool:
    is_array = type(value) is np.ndarray or isinstance(value, np.generic)
    return type(value) in _PLAIN or (is_array and value.dtype.kind in "biufc")


@cache
def _takes_lengths(method: Callable[..., Any]) -> bool:
    return "lengths" in arguments_of(method)
