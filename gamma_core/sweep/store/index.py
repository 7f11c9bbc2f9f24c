"""Which sweeps a results folder holds, and which config each belongs to.

Running a config again updates its sweeps in place. Another config never displaces them: if it
wants a name that is taken, its sweep is stored as `<name>-<file stem>`.
"""

import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from gamma_core.fingerprint import digest
from gamma_core.sweep.config.schema import label_of
from gamma_core.sweep.config.sources import Source
from gamma_core.sweep.plan.inputs import Input
from gamma_core.sweep.store.folder import Folder, read_json, write_json


class Entry(NamedTuple):
    declared: str  # the sweep's name in its config
    paths: list[str]  # that config, or the data files
    relative_paths: list[str]  # the same from the results folder, for when both move together
    options: str  # digest of the reading options
    definition: str  # digest of the sweep and its data
    plan: str = ""  # its latest plan, which an unfinished run leaves ahead of the cube's

    def shares_source(self, other: "Entry") -> bool:
        same_files = self.paths == other.paths or self.relative_paths == other.relative_paths
        return same_files and self.options == other.options


def read_index(folder: Folder) -> dict[str, Entry]:
    return {name: Entry(**e) for name, e in read_json(folder.index).get("sweeps", {}).items()}


def write_index(folder: Folder, entries: dict[str, Entry]) -> None:
    write_json(folder.index, {"sweeps": {name: e._asdict() for name, e in entries.items()}})


def claim_names(folder: Folder, source: Source, inputs: dict[str, Input]) -> dict[str, Entry]:
    """An entry for each of the config's sweeps, under the name that it has in this folder."""
    index = read_index(folder)
    claimed: dict[str, Entry] = {}
    for declared, sweep in source.config.sweeps.items():
        used = (inputs[label_of(variant.name, variant.coords)] for variant in sweep.variants())
        data = [(input.fingerprint, input.spec.model_params) for input in used]
        entry = Entry(
            declared,
            paths=[str(path) for path in source.paths],
            relative_paths=[os.path.relpath(path, folder.root) for path in source.paths],
            options=digest(source.options),
            definition=digest(sweep.model_dump(mode="json"), list(sweep.axes), data),
        )
        namesakes = {name: old for name, old in index.items() if old.declared == declared}
        if found := _earlier(entry, namesakes):
            claimed[found[0]] = found[1]
        else:
            others = [name for name in source.config.sweeps if name != declared]
            claimed[free_name(declared, source.paths[0], [*index, *claimed, *others])] = entry
    return claimed


def _earlier(entry: Entry, namesakes: dict[str, Entry]) -> tuple[str, Entry] | None:
    for name, old in namesakes.items():
        if old.shares_source(entry):
            return name, entry._replace(plan=old.plan)
    for name, old in namesakes.items():
        if old.definition == entry.definition:
            # The same sweep from elsewhere. A renamed config takes it over; a copy only shares it.
            copied = all(Path(path).exists() for path in old.paths)
            return name, old if copied else entry._replace(plan=old.plan)
    return None


def free_name(declared: str, file: Path, taken: list[str]) -> str:
    qualified = declared + "-" + re.sub(r"[^\w-]+", "_", file.stem)[:30]
    numbered = (f"{qualified}-{number}" for number in itertools.count(2))
    folded = {name.casefold() for name in taken}
    candidates = itertools.chain([declared, qualified], numbered)
    return next(name for name in candidates if name.casefold() not in folded)
