"""What a worker does with a batch of tasks: train, measure, and write one pack."""

import sys
import time
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.datasets.signal import Signal
from gamma_core.errors import InputError
from gamma_core.models.registry import model_class
from gamma_core.sweep.cells import Cell, Task
from gamma_core.sweep.folder import Folder
from gamma_core.sweep.inputs import dataset_path
from gamma_core.sweep.packs import CellCache, write_pack
from gamma_core.sweep.records import Record

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

# The driver imports this module only to name `work`, so scikit-learn and numba load on first use.


def work(folder: Folder, batch: list[Task]) -> dict[str, str]:
    """Returns each failure's cause, by model key. A model is kept even if its measures fail."""
    wanted = [task.key for task in batch if task.stored]
    stored = dict(_cache(folder.cells).read(wanted)) if wanted else {}
    records: dict[str, Record] = {}
    failures = {}
    for task in batch:
        key = task.key
        try:
            if task.stored:
                model, seconds = restore(stored[key]), stored[key]["train_seconds"]
            else:
                model, records[key] = _train(folder, task.cells[0])
                seconds = records[key]["train_seconds"]
            for cell in task.cells:
                records[cell.measure_key] = _measure(folder, cell, model) | {
                    "train_seconds": seconds
                }
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            failures[key] = kind + " ".join(str(error).split())
    write_pack(folder.cells, records)
    return failures


def restore(record: Record) -> "GammaModel":
    from gamma_core.models.storage import from_record

    return from_record({name: record[name] for name in record if name != "train_seconds"})


def _train(folder: Folder, cell: Cell) -> tuple["GammaModel", Record]:
    from gamma_core.models.storage import to_record

    train = _training_part(dataset_path(folder, cell.dataset_id), cell.replicate)
    model = model_class(cell.model)(**cell.params, random_state=cell.replicate)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        model.fit(train.values, lengths=train.lengths)
    seconds = np.array(time.perf_counter() - start)
    for warning in caught:
        _warn_once(f"{cell.model}, replicate {cell.replicate}: {warning.message}")
    return model, to_record(model) | {"train_seconds": seconds}


def _measure(folder: Folder, cell: Cell, model: "GammaModel") -> Record:
    from gamma_core.sweep.measure import measure

    dataset = _dataset(dataset_path(folder, cell.dataset_id))
    return measure(model, dataset, cell.replicate, cell.settings)


@cache
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


@lru_cache(maxsize=8)
def _dataset(path: Path) -> Dataset:
    return Dataset.load(path)


@lru_cache(maxsize=1)
def _training_part(path: Path, replicate: int) -> Signal:
    return _dataset(path).part("train", replicate)


@cache
def _cache(cells: Path) -> CellCache:
    return CellCache(cells)
