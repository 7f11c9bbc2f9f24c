"""A sweep's cells and their keys. A key depends on content alone, never on a name or position."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from gamma_core.fingerprint import source_digest
from gamma_core.models.registry import training_digest
from gamma_core.sweep.config.schema import Config, Params
from gamma_core.sweep.measures.settings import MeasureSettings
from gamma_core.sweep.plan.inputs import Input, Summary
from gamma_core.sweep.store.folder import Folder, digest, read_json, write_json


class Cell(NamedTuple):
    """One place in a cube. Its model and its measures are stored under separate keys."""

    model_key: str
    measure_key: str
    model: str
    params: Params
    replicate: int  # also the model's seed
    dataset_id: str
    settings: MeasureSettings


class Task(NamedTuple):
    """One model to train, or to fetch if it is `stored`, and the cells to measure with it."""

    cells: list[Cell]
    stored: bool
    bundle: int | None = None  # shared by the tasks that are to be trained side by side

    @property
    def key(self) -> str:
        return self.cells[0].model_key


class Plan(NamedTuple):
    """What a cube is made of: its datasets by name, and its cells' keys, last axis fastest."""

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
    return Plan(**stored) if stored else None


def plan_of(cells: list[Cell], dataset_ids: dict[str, str]) -> Plan:
    return Plan(dataset_ids, [c.model_key for c in cells], [c.measure_key for c in cells])


def cells_of(
    config: Config, name: str, inputs: dict[str, Input], summaries: dict[str, Summary]
) -> Iterator[Cell]:
    """The cells of one sweep, last axis fastest. `summaries` is by dataset id."""
    sweep = config.sweeps[name]
    code = source_digest("gamma_core.sweep.measures.builtin", "gamma_core.models.base")
    measuring = digest(code, sweep.measures.model_dump(mode="json"))
    for dataset in sweep.datasets:
        id = inputs[dataset].id
        data = summaries[id]
        for model in sweep.models:
            training = training_digest(model)
            for params in sweep.points(dataset, config.datasets[dataset], model):
                recipe = digest(model, params, training)
                for replicate in range(sweep.replicates):
                    key = digest(recipe, replicate, data.training_digests[replicate])
                    measure_key = digest(key, data.digests[replicate], measuring)
                    yield Cell(key, measure_key, model, params, replicate, id, sweep.measures)


def tasks_for(cells: Iterable[Cell], cache: Container[str]) -> list[Task]:
    """The work that is left, each model once however many cells share it."""
    wanted: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        if cell.model_key not in cache or cell.measure_key not in cache:
            wanted.setdefault(cell.model_key, {})[cell.measure_key] = cell
    tasks = [Task(list(shared.values()), key in cache) for key, shared in wanted.items()]
    # A worker keeps what it has worked out about its last few pieces of data.
    return sorted(tasks, key=lambda task: (task.cells[0].dataset_id, task.cells[0].replicate))
