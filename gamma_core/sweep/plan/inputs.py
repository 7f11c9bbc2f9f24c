"""Datasets as a results folder keeps them: the arrays, and a summary that is enough to plan."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gamma_core.datasets.spec import DatasetSpec
from gamma_core.files import replacing
from gamma_core.sweep.config.schema import Config
from gamma_core.sweep.store.folder import Folder, digest, read_json, write_json

if TYPE_CHECKING:
    from gamma_core.datasets.dataset import Dataset


class Input(NamedTuple):
    """A dataset to build. Its `id` changes with its options, its files' bytes and the code."""

    id: str
    fingerprint: str
    replicates: int


class Summary(NamedTuple):
    """A built dataset. The lists run over replicates."""

    training_digests: list[str]
    digests: list[str]
    training_rows: list[int]
    rows: int
    channels: int
    notes: list[str]


def inputs_of(config: Config) -> dict[str, Input]:
    """The datasets that some sweep uses, by name."""
    inputs = {}
    for name, spec in config.datasets.items():
        if wanted := [s.replicates for s in config.sweeps.values() if name in s.datasets]:
            fingerprint = spec.fingerprint()
            inputs[name] = Input(digest(fingerprint, max(wanted)), fingerprint, max(wanted))
    return inputs


def dataset_path(folder: Folder, id: str) -> Path:
    return folder.datasets / f"{id}.npz"


def stored_summary(folder: Folder, id: str) -> Summary | None:
    path = dataset_path(folder, id)
    stored = read_json(path.with_suffix(".json"))
    whole = stored and path.exists() and path.stat().st_size == stored["bytes"]
    return Summary(**stored["summary"]) if whole else None


def store(folder: Folder, id: str, dataset: "Dataset", summary: Summary) -> None:
    path = dataset_path(folder, id)
    with replacing(path) as temporary:
        dataset.save(temporary)
    record = {"bytes": path.stat().st_size, "summary": summary._asdict()}
    write_json(path.with_suffix(".json"), record)


def prepare(spec: DatasetSpec, replicates: int) -> tuple["Dataset", Summary]:
    from gamma_core.datasets.building import build

    dataset = build(spec, replicates)
    return dataset, Summary(
        training_digests=[dataset.digest(r, "train") for r in range(replicates)],
        digests=[dataset.digest(r) for r in range(replicates)],
        training_rows=[len(dataset.index("train", r)) for r in range(replicates)],
        rows=len(dataset.signal),
        channels=len(dataset.signal.columns),
        notes=list(dataset.signal.notes),
    )
