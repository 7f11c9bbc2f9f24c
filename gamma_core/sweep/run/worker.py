"""What a worker does with a batch of tasks: train, measure, and write one pack."""

import itertools
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.errors import InputError
from gamma_core.models.registry import model_class
from gamma_core.sweep.plan.cells import Cell, Task
from gamma_core.sweep.plan.inputs import dataset_path
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.packs import CellCache, write_pack
from gamma_core.sweep.store.records import Record

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

# The driver imports this module only to name `work`, so scikit-learn and numba load on first use.


class _Trained(NamedTuple):
    model: "GammaModel"
    seconds: float


def work(folder: Folder, batch: list[Task]) -> dict[str, str]:
    """Returns each failure's cause, by model key. A model is kept even if its measures fail."""
    from gamma_core.storage import to_record

    wanted = [task.key for task in batch if task.stored]
    stored = dict(_cache(folder.cells).read(wanted)) if wanted else {}
    bundled = _train_bundles(folder, batch)
    records: dict[str, Record] = {}
    failures = {}
    for task in batch:
        key = task.key
        try:
            if task.stored:
                model, timing = restore(stored[key]), stored[key]["train_seconds"]
            else:
                model, seconds = bundled.get(key) or _train(folder, task.cells[0])
                timing = np.array(seconds)
                records[key] = to_record(model) | {"train_seconds": timing}
            for cell in task.cells:
                records[cell.measure_key] = _measure(folder, cell, model) | {
                    "train_seconds": timing
                }
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            failures[key] = kind + " ".join(str(error).split())
    write_pack(folder.cells, records)
    return failures


def restore(record: Record) -> "GammaModel":
    from gamma_core.storage import from_record

    return from_record({name: record[name] for name in record if name != "train_seconds"})


def _train(folder: Folder, cell: Cell) -> _Trained:
    model, (values, lengths) = _unfitted(cell), _training_data(folder, cell)
    with warnings.catch_warnings(record=True) as caught:
        _, seconds = _timed(model.fit, values, None, lengths)
    for warning in caught:
        _warn_once(f"{cell.model}, replicate {cell.replicate}: {warning.message}")
    return _Trained(model, seconds)


def _train_bundles(folder: Folder, batch: list[Task]) -> dict[str, _Trained]:
    """By model key. What is left out is then trained alone, and so gets its own error."""
    trained = {}
    for bundle, tasks in itertools.groupby(batch, lambda task: task.bundle):
        cells = [task.cells[0] for task in tasks]
        if bundle is None or len(cells) == 1:
            continue
        from gamma_core.models.annealed import fit_bundle

        models = list(map(_unfitted, cells))
        with suppress(InputError):
            fitted, seconds = _timed(fit_bundle, models, [_training_data(folder, c) for c in cells])
            if fitted:
                for cell, model in zip(cells, models, strict=True):
                    trained[cell.model_key] = _Trained(model, seconds / len(cells))
    return trained


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the seconds that it took apart from compiling or loading kernels."""
    from numba.core.event import install_timer

    compiling: list[float] = []
    start = time.perf_counter()
    with install_timer("numba:compiler_lock", compiling.append):
        result = function(*arguments)
    return result, time.perf_counter() - start - sum(compiling)


def _unfitted(cell: Cell) -> Any:
    return model_class(cell.model)(**cell.params, random_state=cell.replicate)


def _measure(folder: Folder, cell: Cell, model: "GammaModel") -> Record:
    from gamma_core.sweep.measures.builtin import measure

    dataset = _dataset(dataset_path(folder, cell.dataset_id))
    return measure(model, dataset, cell.replicate, cell.settings)


@cache
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


@lru_cache(maxsize=8)
def _dataset(path: Path) -> Dataset:
    return Dataset.load(path)


def _training_data(folder: Folder, cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    return _training_part(dataset_path(folder, cell.dataset_id), cell.replicate)


@lru_cache(maxsize=1)
def _training_part(path: Path, replicate: int) -> tuple[np.ndarray, np.ndarray]:
    part = _dataset(path).part("train", replicate)
    return part.values, part.lengths


@cache
def _cache(cells: Path) -> CellCache:
    return CellCache(cells)
