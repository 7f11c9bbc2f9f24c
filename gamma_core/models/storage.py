"""Saving and loading models, as plain arrays and JSON."""

import json
import zipfile
import zlib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gamma_core.errors import InputError
from gamma_core.files import check_format, replacing
from gamma_core.models.registry import model_class, model_name

FORMAT_VERSION = 1
Record = dict[str, NDArray[Any]]
_SPARSE_PARTS = ("data", "indices", "indptr")


def to_record(model: Any) -> Record:
    """A model's parameters and all that it has learned. The entry `header` is UTF-8 JSON."""
    record: Record = {}
    header: dict[str, Any] = {"format": FORMAT_VERSION, "model": model_name(model)}
    params = {field.name: getattr(model, field.name) for field in fields(model)}
    if not isinstance(params["random_state"], int | np.integer):
        params["random_state"] = None  # a generator has moved on, and would repeat nothing
    if params["init"] is not None:
        params["init"] = np.asarray(params["init"])
    header |= {"params": params, "values": {}, "texts": {}, "graphs": {}}
    for name, value in vars(model).items():
        if not name.endswith("_") or name.startswith("_"):
            continue
        if sparse.issparse(value):
            header["graphs"][name] = value.shape
            record |= {f"{name}.{part}": getattr(value.tocsr(), part) for part in _SPARSE_PARTS}
        elif isinstance(value, np.ndarray) and value.dtype == object:
            header["texts"][name] = value
        elif isinstance(value, np.ndarray):
            record[name] = value
        else:
            header["values"][name] = value
    text = json.dumps(header, default=lambda value: value.tolist())
    return record | {"header": np.frombuffer(text.encode(), np.uint8)}


def from_record(record: Record) -> Any:
    header = json.loads(record["header"].tobytes())
    check_format("the model", header["format"], FORMAT_VERSION)
    params = {
        name: tuple(value) if isinstance(value, list) and name != "init" else value
        for name, value in header["params"].items()
    }
    model = model_class(header["model"])(**params)
    learned = header["values"] | {
        name: np.array(record[name]) for name in record if name[-1] == "_"
    }
    learned |= {name: np.array(texts, object) for name, texts in header["texts"].items()}
    for name, shape in header["graphs"].items():
        parts = tuple(np.array(record[f"{name}.{part}"]) for part in _SPARSE_PARTS)
        learned[name] = sparse.csr_array(parts, tuple(shape))
    vars(model).update(learned)
    return model


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write an `.npz` archive at exactly `path`, replacing an older file only once it is whole."""
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **to_record(model))


def load_model(path: str | PathLike[str]) -> Any:
    """The fitted estimator that `model.save(path)` or `gamma-sweep export` wrote."""
    with Path(path).open("rb") as file:
        try:
            return from_record(dict(np.lib.npyio.NpzFile(file, allow_pickle=False)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
            raise InputError(f"{path} is not a saved gamma-core model, or is damaged") from None
