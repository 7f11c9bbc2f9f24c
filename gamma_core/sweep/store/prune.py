"""Drop what no sweep in a results folder uses."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gamma_core.errors import InputError
from gamma_core.sweep.config.tasks import TASKS, TaskSettings
from gamma_core.sweep.plan.cells import load_plan
from gamma_core.sweep.store.folder import Folder, named_by_digest
from gamma_core.sweep.store.index import read_index, write_index
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.receipts import Receipt


class Garbage(NamedTuple):
    sweeps: list[str]
    kept_keys: set[str]
    models: int
    measures: int
    files: list[Path]
    size: int

    def __bool__(self) -> bool:
        return bool(self.sweeps or self.models or self.measures or self.files)

    def __str__(self) -> str:
        sweeps = "".join(f"sweep {name} with its cube and figures, " for name in self.sweeps)
        return (
            f"{sweeps}{self.models} trained cells, {self.measures} sets of measures and "
            f"{len(self.files)} files of old datasets, tasks and plans ({self.size / 1e6:.1f} MB)"
        )


def find_garbage(folder: Folder, forget: Collection[str] = ()) -> Garbage:
    """What would go along with `forget`. A sweep uses the cells of its cube and of its last run."""
    index = read_index(folder)
    sweeps = sorted({*index, *folder.cube_names()})
    if unknown := set(forget).difference(sweeps):
        raise InputError(f"there is no sweep `{min(unknown)}`; choose from {', '.join(sweeps)}")
    keys: set[str] = set()
    stems: set[str] = set()
    for sweep in set(sweeps).difference(forget):
        last_run = index[sweep].plan if sweep in index else None
        for name in filter(None, {last_run, folder.cube_attrs(sweep).get("plan")}):
            if not (plan := load_plan(folder, name)):
                raise InputError(f"{folder.plans} lacks `{sweep}`; run that sweep before pruning")
            keys.update(plan.model_keys, plan.measure_keys)
            stems.update(plan.dataset_ids.values(), [name])
            if settings := _task_settings(folder, sweep):
                stems.update(settings.key(t, id) for t in TASKS for id in plan.dataset_ids.values())

    cache = CellCache(folder.cells)
    unused = {key: size for key, size in cache.sizes.items() if key not in keys}
    measures = sum("tqe" in record or "layout" in record for _, record in cache.read(unused))
    stored = (
        f
        for kind in (folder.datasets, folder.plans, folder.analyses)
        for f in named_by_digest(kind)
    )
    files = [file for file in stored if file.stem not in stems]
    size = sum(unused.values()) + sum(file.stat().st_size for file in files)
    return Garbage(sorted(set(forget)), keys, len(unused) - measures, measures, files, size)


def drop(folder: Folder, garbage: Garbage) -> None:
    """Users of a cell go before the cell, so that a prune cut short leaves nothing broken."""
    if garbage.sweeps:
        _forget(folder, garbage.sweeps)
    CellCache(folder.cells).retain(garbage.kept_keys)
    causes = folder.read_failures()
    folder.write_failures({key: causes[key] for key in garbage.kept_keys & causes.keys()})
    for file in (*garbage.files, *named_by_digest(folder.defaults)):
        file.unlink()


def _task_settings(folder: Folder, sweep: str) -> TaskSettings | None:
    config = json.loads(folder.cube_attrs(sweep).get("config", "{}"))
    settings = config.get("sweep", {}).get("tasks")
    return settings and TaskSettings(**settings)


def _forget(folder: Folder, sweeps: list[str]) -> None:
    from gamma_core.sweep.store.swap import next_cube

    with next_cube(folder, without=sweeps):
        write_index(folder, {n: e for n, e in read_index(folder).items() if n not in sweeps})
    for sweep in sweeps:
        (folder.stamps / f"{sweep}.json").unlink(missing_ok=True)
        Receipt(folder, sweep).withdraw()
