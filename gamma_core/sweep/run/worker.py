"""What a worker does with a batch of tasks: train, measure, and write one pack."""

import itertools
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.errors import InputError, UnsupportedError
from gamma_core.registry import MEASURES, MODELS
from gamma_core.sweep import estimators
from gamma_core.sweep.cell import Cell, part_of
from gamma_core.sweep.config.plugins import Plugins, describe
from gamma_core.sweep.measures import values
from gamma_core.sweep.plan.cells import PlannedCell, Siblings, Task, partial_key
from gamma_core.sweep.plan.inputs import load_dataset
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.packs import CellCache, write_pack
from gamma_core.sweep.store.records import Record

# The driver imports this module only to name `work`, so scikit-learn and numba load on first use.


class _Trained(NamedTuple):
    model: Any
    seconds: float
    winners: np.ndarray | None  # in the training part, if the fit found them


def work(root: Path, plugins: Plugins, batch: list[Task]) -> dict[str, str]:
    """Returns each failure's cause, by model key. What did succeed is kept all the same."""
    plugins.activate()
    wanted = [key for task in batch if task.stored for key in (task.key, *task.earlier)]
    stored = dict(_cache(root).read(wanted)) if wanted else {}
    bundled = _train_bundles(root, batch)
    records: dict[str, Record] = {}
    failures = {}
    for task in batch:
        key, first, winners = task.key, task.cells[0], None
        try:
            if task.stored:
                fetch: Callable[[], Any] = cache(partial(_restore, root, first, stored[key]))
            else:
                model, seconds, winners = bundled.get(key) or _train(root, first)
                records[key] = estimators.to_record(model) | {"train_seconds": np.array(seconds)}
                fetch = partial(_same, model)
        except (Exception, SystemExit) as error:
            failures[key] = describe(error, MODELS[first.model])
            continue
        timing = {"train_seconds": (stored if task.stored else records)[key]["train_seconds"]}
        siblings = Siblings(task.earlier if task.stored else ())
        for cell in task.cells:
            earlier = [stored[other] for other in siblings.of(cell.measure_key)]
            measure_key, record, cause = _measure(root, cell, fetch, earlier, winners)
            records[measure_key] = record | timing
            if cause:
                failures[key] = cause
    write_pack(_folder(root).cells, records)
    return failures


def _measure(
    root: Path,
    planned: PlannedCell,
    fetch: Callable[[], Any],
    earlier: list[Record],
    training_winners: np.ndarray | None,
) -> tuple[str, Record, str | None]:
    """The key and record of the measures that could be taken, and why another could not."""
    known = {
        key: outcome
        for record in earlier
        for key, outcome in values.outcomes_in(record["layout"].tobytes(), record["numbers"])
    }
    winners = {split: record[split] for record in earlier for split in SPLITS if split in record}
    if training_winners is not None:
        winners["train"] = training_winners
    coords = planned.coords | {"replicate": planned.replicate}
    dataset = _dataset(root, planned.dataset_id)
    cell = Cell(coords, dict(planned.params), dataset, planned.settings, fetch, winners)
    outcomes, cause = {}, None
    for name, key in planned.measures.items():
        try:
            outcomes[key] = known[key] if key in known else _take(name, cell)
        except (Exception, SystemExit) as error:
            culprit = MODELS[planned.model] if MEASURES[name].is_ours else MEASURES[name]
            cause = cause or describe(error, culprit)
    record = values.to_record(outcomes)
    if not MODELS[planned.model].is_ours and not cause:  # a reader may then do without the plugin
        found = {split: cell.winners(split) for split in SPLITS}
        record |= {s: w.astype(np.min_scalar_type(w.max(initial=0))) for s, w in found.items()}
    return partial_key(planned, outcomes) if cause else planned.measure_key, record, cause


def _take(name: str, cell: Cell) -> values.Outcome:
    measure = MEASURES[name]
    try:
        return values.as_outcome(measure, measure.target(cell))
    except (AttributeError, UnsupportedError) as error:
        if isinstance(error, AttributeError) and error.obj is not vars(cell).get("model", cell):
            raise
        _warn_once(f"{name} is NaN for {type(cell.model).__name__}: {error}")
        return {}


def _train(root: Path, cell: PlannedCell) -> _Trained:
    model = estimators.unfitted(cell.model, cell.params, cell.replicate)
    with warnings.catch_warnings(record=True) as caught:
        winners, seconds = _timed(estimators.fit, cell.model, model, *_training_data(root, cell))
    for warning in caught:
        _warn_once(f"{cell.model}, replicate {cell.replicate}: {warning.message}")
    return _Trained(model, seconds, winners)


def _restore(root: Path, cell: PlannedCell, record: Record) -> Any:
    model = estimators.from_record(cell.model, record)
    return _train(root, cell).model if model is None else model


def _same(model: Any) -> Any:
    return model


def _train_bundles(root: Path, batch: list[Task]) -> dict[str, _Trained]:
    """By model key. What is left out is then trained alone, and so gets its own error."""
    trained = {}
    for bundle, tasks in itertools.groupby(batch, lambda task: task.bundle):
        cells = [task.cells[0] for task in tasks]
        if bundle is None or len(cells) == 1:
            continue
        from gamma_core.models.annealed import fit_bundle

        models = [estimators.unfitted(cell.model, cell.params, cell.replicate) for cell in cells]
        with suppress(InputError):
            found, seconds = _timed(fit_bundle, models, [_training_data(root, c) for c in cells])
            for cell, model, winners in zip(cells, models, found, strict=False):
                trained[cell.model_key] = _Trained(model, seconds / len(cells), winners)
    return trained


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the seconds that it took apart from compiling or loading kernels."""
    from numba.core.event import install_timer

    compiling: list[float] = []
    start = time.perf_counter()
    with install_timer("numba:compiler_lock", compiling.append):
        result = function(*arguments)
    return result, time.perf_counter() - start - sum(compiling)


@cache
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


_folder = cache(Folder)


@cache
def _cache(root: Path) -> CellCache:
    return CellCache(_folder(root).cells)


@lru_cache(maxsize=8)
def _dataset(root: Path, id: str) -> Dataset:
    return load_dataset(_folder(root), id)


def _training_data(root: Path, cell: PlannedCell) -> tuple[np.ndarray, np.ndarray]:
    part = part_of(_dataset(root, cell.dataset_id), "train", cell.replicate)
    return part.values, part.lengths
