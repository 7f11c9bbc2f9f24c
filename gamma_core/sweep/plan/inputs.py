"""Datasets as a results folder keeps them: the arrays, and a summary that is enough to plan."""

from pathlib import Path
from typing import NamedTuple

from gamma_core.datasets.dataset import Dataset
from gamma_core.datasets.spec import DatasetSpec
from gamma_core.errors import InputError
from gamma_core.files import replacing
from gamma_core.fingerprint import digest, file_digest
from gamma_core.registry import GENERATORS
from gamma_core.sweep.config.plugins import describe
from gamma_core.sweep.config.schema import Config, label_of
from gamma_core.sweep.store.folder import Folder, read_json, write_json


class Input(NamedTuple):
    """A dataset to build. Its `id` changes with its options, its files' bytes and the code."""

    id: str
    fingerprint: str
    replicates: int
    spec: DatasetSpec


class Summary(NamedTuple):
    """A built dataset. The lists run over replicates."""

    training_digests: list[str]
    digests: list[str]
    training_rows: list[int]
    rows: int
    channels: int
    notes: list[str]
    failure: str = ""  # why its generator gave no data, which fails its cells


def inputs_of(config: Config, home: Path) -> dict[str, Input]:
    """The datasets that some sweep uses, by label."""
    wanted: dict[str, tuple[int, DatasetSpec]] = {}
    for sweep in sorted(config.sweeps.values(), key=lambda sweep: sweep.replicates):
        for variant in sweep.variants():
            spec = config.spec_of(variant, home)
            wanted[label_of(variant.name, variant.coords)] = sweep.replicates, spec
    return {
        label: Input(digest(fingerprint := spec.fingerprint(), count), fingerprint, count, spec)
        for label, (count, spec) in wanted.items()
    }


def dataset_path(folder: Folder, id: str) -> Path:
    return folder.datasets / f"{id}.npz"


def stored_summary(folder: Folder, id: str) -> Summary | None:
    stored = read_json(dataset_path(folder, id).with_suffix(".json"))
    whole = stored.get("seal") == digest(stored.get("summary"))
    return Summary(**stored["summary"]) if whole else None


def is_stored(folder: Folder, id: str) -> bool:
    """Whether it has been built, and is undamaged."""
    path = dataset_path(folder, id)
    checksum = read_json(path.with_suffix(".json")).get("checksum")
    return bool(checksum and stored_summary(folder, id)) and checksum == file_digest(path)


def load_dataset(folder: Folder, id: str) -> Dataset:
    path = dataset_path(folder, id)
    try:
        return Dataset.load(path)
    except InputError:
        raise
    except Exception:  # each array of the archive has a checksum
        raise InputError(f"{path} is missing or damaged; run its sweep again") from None


def store(folder: Folder, input: Input) -> None:
    dataset, summary = prepare(input)
    if input.spec.paths and input.spec.fingerprint() != input.fingerprint:
        raise InputError(f"{input.spec.paths[0]} changed while it was being read; run on a copy")
    path = dataset_path(folder, input.id)
    if dataset:
        with replacing(path) as temporary:
            dataset.save(temporary)
    plain = summary._asdict()
    record = {"checksum": dataset and file_digest(path), "summary": plain, "seal": digest(plain)}
    write_json(path.with_suffix(".json"), record)


def prepare(input: Input) -> tuple[Dataset | None, Summary]:
    from gamma_core.datasets.building import build

    replicates = range(input.replicates)
    try:
        dataset = build(input.spec, input.replicates)
    except (Exception, SystemExit) as error:
        if not (name := input.spec.generator):
            raise
        stand_ins = [input.fingerprint for _ in replicates]
        cause = f"{name}: {describe(error, GENERATORS[name])}"
        return None, Summary(stand_ins, stand_ins, [0 for _ in replicates], 0, 0, [], cause)
    return dataset, Summary(
        training_digests=[dataset.digest(r, "train") for r in replicates],
        digests=[dataset.digest(r) for r in replicates],
        training_rows=[len(dataset.index("train", r)) for r in replicates],
        rows=len(dataset.signal),
        channels=len(dataset.signal.columns),
        notes=list(dataset.signal.notes),
    )
