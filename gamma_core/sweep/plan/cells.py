"""A sweep's cells and their keys. A key depends on content alone, never on a name or position.

A cell's measures share one record. Its key is that of the model and data, followed by that of the
set of measures. So a record with other measures of the same cell can be found, and reused in part.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from typing import Any, NamedTuple

from gamma_core.fingerprint import Site, code_digest, digest, fingerprint
from gamma_core.fingerprint.syntax import ANY_ATTRIBUTE
from gamma_core.registry import Measure
from gamma_core.sweep.config.axes import labels
from gamma_core.sweep.config.schema import Sweep, label_of
from gamma_core.sweep.estimators import Params, sites_of, training_digest
from gamma_core.sweep.measures.settings import MeasureSettings
from gamma_core.sweep.plan.inputs import Input, Summary
from gamma_core.sweep.store.folder import Folder, read_json, write_json

_CELL = Site("gamma_core.sweep.cell", "Cell")
_VALUES = Site("gamma_core.sweep.measures.values", "as_outcome")
_KEY_LENGTH = 32


class PlannedCell(NamedTuple):
    """One place in a cube. Its model and its measures are stored under separate keys."""

    model_key: str
    measure_key: str
    model: str
    params: Params
    replicate: int  # also the model's seed
    dataset_id: str
    settings: MeasureSettings
    measures: dict[str, str]  # each one's key, by name
    coords: dict[str, Any]  # empty unless a measure reads them


class Task(NamedTuple):
    """One model to train, or to fetch if it is `stored`, and the cells to measure with it."""

    cells: list[PlannedCell]
    stored: bool
    earlier: Collection[str] = ()  # records that hold other measures of those cells
    bundle: int | None = None  # shared by the tasks that are to be trained side by side

    @property
    def key(self) -> str:
        return self.cells[0].model_key


class Plan(NamedTuple):
    """What a cube is made of: its datasets by label, and its cells' keys, last axis fastest."""

    dataset_ids: dict[str, str]
    model_keys: list[str]
    measure_keys: list[str]

    def save(self, folder: Folder) -> str:
        name = digest(self)
        write_json(folder.plans / f"{name}.json", self._asdict())
        return name

    def is_done(self, cache: Container[str]) -> bool:
        return all(key in cache for key in (*self.model_keys, *self.measure_keys))


def load_plan(folder: Folder, name: str) -> Plan | None:
    stored = read_json(folder.plans / f"{name}.json")
    return Plan(**stored) if digest(list(stored.values())) == name else None


def plan_of(cells: list[PlannedCell], dataset_ids: dict[str, str]) -> Plan:
    return Plan(dataset_ids, [c.model_key for c in cells], [c.measure_key for c in cells])


def measuring_digest(measure: Measure, model: str) -> str:
    """Of the measure's code, and of all that it can call on the cell and on this model."""
    return code_digest(measure.site, _CELL, _VALUES, *sites_of(model), calls=("predict",))


def cells_of(
    sweep: Sweep, inputs: dict[str, Input], summaries: dict[str, Summary]
) -> Iterator[PlannedCell]:
    """The cells of one sweep, last axis fastest. `summaries` is by dataset id."""
    settings = sweep.measures.model_dump(mode="json", exclude={"include"})
    marks = [
        dict(zip(sweep.grid, each, strict=True))
        for each in itertools.product(*map(labels, sweep.grid.values()))
    ]
    reads = {m.name: set(fingerprint(m.site).own_attributes) for m in sweep.taken}
    placed, dated = (
        [name for name, read in reads.items() if read & {*attributes, ANY_ATTRIBUTE}]
        for attributes in (["coords"], ["columns", "time", "step"])
    )
    for variant, model in itertools.product(sweep.variants(), sweep.models):
        input = inputs[label_of(variant.name, variant.coords)]
        data, training = summaries[input.id], training_digest(model)
        shared = {
            m.name: digest(measuring_digest(m, model), settings, m.name in dated and input.id)[:16]
            for m in sweep.taken
        }
        ending = _ending(shared.values())
        for params, mark in zip(sweep.points(variant.name, input.spec, model), marks, strict=True):
            recipe = digest(model, params, training)
            for replicate in range(sweep.replicates):
                key, keys, coords = (
                    digest(recipe, replicate, data.training_digests[replicate]),
                    shared,
                    {},
                )
                if placed:
                    coords = {"dataset": variant.name, **variant.coords, "model": model, **mark}
                    keys = shared | {name: digest(shared[name], coords)[:16] for name in placed}
                    ending = _ending(keys.values())
                measure_key = digest(key, data.digests[replicate]) + ending
                yield PlannedCell(
                    key,
                    measure_key,
                    model,
                    params,
                    replicate,
                    input.id,
                    sweep.measures,
                    keys,
                    coords,
                )


def partial_key(cell: PlannedCell, taken: Iterable[str]) -> str:
    """The key of a record that holds just the measures with the keys `taken`."""
    return cell.measure_key[:_KEY_LENGTH] + _ending(taken)


class Siblings:
    """The stored records of measures, found by the key of any other record of the same cell."""

    def __init__(self, cache: Iterable[str]) -> None:
        self._keys = defaultdict(list)
        for key in cache:
            if len(key) > _KEY_LENGTH:
                self._keys[key[:_KEY_LENGTH]].append(key)

    def of(self, measure_key: str) -> list[str]:
        return self._keys.get(measure_key[:_KEY_LENGTH], [])


def tasks_for(cells: Iterable[PlannedCell], cache: Collection[str]) -> list[Task]:
    """The work that is left, each model once however many cells share it."""
    wanted: dict[str, dict[str, PlannedCell]] = {}
    for cell in cells:
        if cell.model_key not in cache or cell.measure_key not in cache:
            wanted.setdefault(cell.model_key, {})[cell.measure_key] = cell
    siblings = Siblings(cache if wanted else ())
    tasks = [
        Task(list(shared.values()), key in cache, {k for m in shared for k in siblings.of(m)} or ())
        for key, shared in wanted.items()
    ]
    # A worker keeps what it has worked out about its last few pieces of data.
    return sorted(tasks, key=lambda task: (task.cells[0].dataset_id, task.cells[0].replicate))


def _ending(keys: Iterable[str]) -> str:
    return digest(sorted(keys))[:12]
