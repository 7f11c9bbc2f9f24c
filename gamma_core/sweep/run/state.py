"""One run of a config into a results folder: what is out of date, and so what each step must do.

Snakemake cannot see a deleted cell, an edited kernel, or data that changed under the same time
stamp. So it is not asked: this module compares digests kept beside the results, and the rules get
only the stale work.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from gamma_core.sweep.config.schema import ALREADY_CHECKED, Config, Sweep
from gamma_core.sweep.config.sources import Source
from gamma_core.sweep.plan.cells import Plan, load_plan
from gamma_core.sweep.plan.inputs import Input, inputs_of, stored_summary
from gamma_core.sweep.store.folder import Folder, digest, read_json, write_json
from gamma_core.sweep.store.index import Entry, claim_names, read_index, write_index
from gamma_core.sweep.store.lock import hold
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.provenance import package_digest


class Tally(NamedTuple):
    """Counts of distinct models. One that was only measured again is reused."""

    trained: int
    reused: int
    failed: int

    def __str__(self) -> str:
        return f"trained {self.trained}, reused {self.reused}, failed {self.failed}"


class Run(NamedTuple):
    """Sweeps go by their names in the folder; `entries` gives their names in the config."""

    folder: Folder
    scratch: Path  # holds this run's description, and the stamp files of its steps
    home: Path  # where the user started it
    label: str
    config: Config
    inputs: dict[str, Input]
    entries: dict[str, Entry]

    def save(self) -> None:
        plain = self._asdict() | {
            "folder": str(self.folder.root),
            "scratch": str(self.scratch),
            "home": str(self.home),
            "config": self.config.model_dump(mode="json"),
        }
        (self.scratch / "run.json").write_text(json.dumps(plain))

    @classmethod
    def load(cls, scratch: Path) -> Self:
        plain = json.loads((scratch / "run.json").read_text())
        return cls(
            Folder(plain["folder"]),
            scratch,
            Path(plain["home"]),
            plain["label"],
            Config.model_validate(plain["config"], context=ALREADY_CHECKED),
            {name: Input(*fields) for name, fields in plain["inputs"].items()},
            {name: Entry(*fields) for name, fields in plain["entries"].items()},
        )

    def sweep(self, name: str) -> Sweep:
        return self.config.sweeps[self.entries[name].declared]

    def dataset_ids(self, sweep: str) -> dict[str, str]:
        return {name: self.inputs[name].id for name in self.sweep(sweep).datasets}

    def cube_digest(self, sweep: str) -> str:
        return digest(self.entries[sweep].definition, self.dataset_ids(sweep), package_digest())

    def related(self, sweep: str) -> list[str]:
        """The sweeps that share a dataset with this one, and so may appear in its figures."""
        datasets = self.dataset_ids(sweep).keys()
        return [other for other in self.entries if datasets & self.dataset_ids(other).keys()]

    def drawing_digest(self, sweep: str) -> str:
        return digest([self.folder.cube_attrs(other) for other in self.related(sweep)])

    def report_digest(self) -> str:
        drawings = {name: self.drawing_record(name) for name in read_index(self.folder)}
        return digest(list(self.entries), drawings)

    def drawing_record(self, sweep: str) -> dict:
        return read_json(self.folder.drawn / f"{sweep}.json")

    def finished_plan(self, sweep: str, cache: CellCache) -> Plan | None:
        """The plan of the sweep's cube, if that is up to date and all its cells are in place."""
        attrs = self.folder.cube_attrs(sweep)
        if attrs.get("digest") != self.cube_digest(sweep) or attrs["failed_cells"]:
            return None
        plan = load_plan(self.folder, attrs["plan"])
        return plan if plan and plan.is_done(cache) else None


class Stale(NamedTuple):
    """What a run has to do. With no cube to write, no cell is missing and all are `reused`."""

    datasets: list[str]  # by id
    cubes: list[str]
    figures: list[str]  # smallest sweep first
    report: bool
    reused: int

    @property
    def anything(self) -> bool:
        return bool(self.datasets or self.report)


@contextmanager
def start_run(source: Source, folder: Folder, dry: bool = False) -> Iterator[Run]:
    """Take the folder and the sweeps' names in it. A dry run leaves the folder untouched."""
    folder.require_ours()
    inputs = inputs_of(source.config)
    with ExitStack() as stack:
        if not dry:
            stack.enter_context(hold(folder.root))
        entries = claim_names(folder, source, inputs)
        if not dry:
            # A new sweep joins the index once it has a plan, so a false start takes no name.
            write_index(folder, read_index(folder) | {n: e for n, e in entries.items() if e.plan})
            if source.keep_at:
                write_json(source.keep_at, {"config": source.config.model_dump(mode="json")})
        temporary = tempfile.TemporaryDirectory(prefix="gamma-run-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(temporary))
        run = Run(folder, scratch, Path.cwd(), source.label, source.config, inputs, entries)
        run.save()
        yield run


def find_stale(run: Run) -> Stale:
    folder = run.folder
    cache = CellCache(folder.cells)
    ids = dict.fromkeys(input.id for input in run.inputs.values())
    plans = {sweep: run.finished_plan(sweep, cache) for sweep in run.entries}
    cubes = [sweep for sweep, plan in plans.items() if not plan or not folder.cube.exists()]
    figures = [
        sweep
        for sweep in run.entries
        if set(run.related(sweep)) & set(cubes)
        or not _is_current(folder, run.drawing_record(sweep), run.drawing_digest(sweep))
    ]
    report = read_json(folder.report_record)
    stale = Stale(
        datasets=[id for id in ids if not stored_summary(folder, id)],
        cubes=cubes,
        figures=sorted(figures, key=lambda name: run.sweep(name).size),
        report=bool(figures) or not _is_current(folder, report, run.report_digest()),
        reused=len({key for plan in plans.values() if plan for key in plan.model_keys}),
    )
    write_json(run.scratch / "stale.json", stale._asdict())
    return stale


def _is_current(folder: Folder, record: dict, wanted: str) -> bool:
    return record.get("digest") == wanted and all(
        (folder.root / file).exists() for file in record["files"]
    )
