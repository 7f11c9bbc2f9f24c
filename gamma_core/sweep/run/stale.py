"""What a run has to do.

Snakemake cannot see a deleted cell, an edited kernel, a damaged file, or data that changed under
the same time stamp. So digests kept beside the results decide, and Snakemake is told the outcome.
"""

import json
import zipfile
from typing import Any, NamedTuple, Self

from gamma_core.fingerprint import digest, file_digest, package_digest
from gamma_core.sweep.config.tasks import TASKS
from gamma_core.sweep.plan.cells import Plan, load_plan
from gamma_core.sweep.plan.inputs import is_stored
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.folder import Folder, read_json, write_json
from gamma_core.sweep.store.index import read_index
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.receipts import Receipt


class Stale(NamedTuple):
    """With no cube to write, no cell is missing and all are `reused`."""

    datasets: list[str]  # by id
    cubes: list[str]
    store: bool  # whether the Zarr store must be written, if only for the metadata at its root
    stamps: list[str]
    tasks: list[str]
    figures: list[str]
    report: bool
    reused: int

    @property
    def steps(self) -> list[str]:
        """Those before the report that have work, each with its argument after a dash."""
        wanted = {"datasets": self.datasets or self.tasks, "train": self.cubes, "cube": self.store}
        return [
            *(step for step in wanted if wanted[step]),
            *(f"task-{task}" for task in self.tasks),
            *(f"figures-{sweep}" for sweep in self.figures),
        ]

    @property
    def anything(self) -> bool:
        return bool(self.steps or self.stamps or self.report)

    def save(self, folder: Folder) -> None:
        write_json(folder.scratch / "stale.json", self._asdict())

    @classmethod
    def load(cls, folder: Folder) -> Self:
        return cls(**read_json(folder.scratch / "stale.json"))


def find_stale(run: Run) -> Stale:
    folder, sweeps = run.folder, list(run.entries)
    cache = CellCache(folder.cells)
    plans = {sweep: _finished_plan(run, sweep, cache) for sweep in sweeps}
    cubes = [sweep for sweep, plan in plans.items() if not plan or not folder.cube.exists()]
    figures = [
        sweep
        for sweep in sweeps
        if set(_related(run, sweep)) & set(cubes)
        or not Receipt(folder, sweep).is_current(drawing_digest(run, sweep))
    ]
    root = read_json(folder.store_record).get("root")
    return Stale(
        datasets=[id for id in {i.id for i in run.inputs.values()} if not is_stored(folder, id)],
        cubes=cubes,
        store=bool(cubes) or root != file_digest(folder.cube / "zarr.json"),
        stamps=[sweep for sweep in sweeps if sweep in cubes or not _is_stamped(run, sweep)],
        tasks=[task for task in TASKS if any(missing_analyses(run, s, task) for s in sweeps)],
        figures=figures,
        report=bool(figures) or not Receipt(folder).is_current(report_digest(run)),
        reused=len({key for plan in plans.values() if plan for key in plan.model_keys}),
    )


def missing_analyses(run: Run, sweep: str, task: str) -> list[str]:
    """The ids of the datasets that a task is still to be fitted to."""
    stored = run.folder.analyses
    return [
        id
        for key, id in run.analyses(sweep, task).items()
        if not zipfile.is_zipfile(stored / f"{key}.npz") and not read_json(stored / f"{key}.json")
    ]


def stamp_text(run: Run, sweep: str) -> str:
    """What a sweep's stamp holds. It changes exactly when the cube does."""
    attrs = run.folder.cube_attrs(sweep)
    keys = ("format_version", "sweep", "created", "failed_cells", "checksum")
    return json.dumps({key: attrs.get(key) for key in keys}) + "\n"


def drawing_digest(run: Run, sweep: str) -> str:
    return digest(package_digest(), [run.folder.cube_attrs(s) for s in _related(run, sweep)])


def report_digest(run: Run) -> str:
    drawings: dict[str, Any] = {s: Receipt(run.folder, s).content for s in read_index(run.folder)}
    return digest(list(run.entries), drawings)


def _is_stamped(run: Run, sweep: str) -> bool:
    stamp = run.folder.stamps / f"{sweep}.json"
    return stamp.is_file() and stamp.read_bytes() == stamp_text(run, sweep).encode()


def _related(run: Run, sweep: str) -> list[str]:
    """The sweeps that share a dataset with this one, and so may appear in its figures."""
    datasets = set(run.sweep(sweep).datasets)
    return [other for other in run.entries if datasets & set(run.sweep(other).datasets)]


def _finished_plan(run: Run, sweep: str, cache: CellCache) -> Plan | None:
    """The plan of the sweep's cube, if that is up to date and all its cells are in place."""
    attrs = run.folder.cube_attrs(sweep)
    if attrs.get("digest") != run.cube_digest(sweep) or not run.folder.cube_is_whole(sweep):
        return None
    plan = load_plan(run.folder, attrs["plan"])
    return plan if plan and not attrs["failed_cells"] and plan.is_done(cache) else None
