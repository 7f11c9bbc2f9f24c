"""The layout of a results folder, and its stamped JSON files."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from gamma_core.errors import InputError
from gamma_core.files import check_format, write_text
from gamma_core.fingerprint import digest, file_digest

FORMAT_VERSION = 2


class Folder:
    """Where everything lies. Nothing inside needs the folder's own path, so it may be moved."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).resolve()
        self.index = self.root / "index.json"
        self.failures = self.root / "failures.json"
        self.report = self.root / "report.html"
        self.cells = self.root / "cells"
        self.cube = self.root / "cube.zarr"
        self.figures = self.root / "figures"
        self.stamps = self.root / "stamps"
        self.state = self.root / "state"
        self.datasets = self.state / "datasets"
        self.plans = self.state / "plans"
        self.analyses = self.state / "analyses"
        self.defaults = self.state / "defaults"
        self.receipts = self.state / "drawn"
        self.store_record = self.state / "store.json"
        self.configs_record = self.state / "configs.json"
        self.summary = self.state / "summary.json"
        self.workflow = self.state / "workflow"  # the rules' logs, and their marks of being done
        self.scratch = self.workflow / "run"  # of the run in progress
        self.next_cube = self.state / "next.zarr"
        self.last_cube = self.state / "last.zarr"
        if self.root.is_file():
            raise InputError(f"{root} is a file, not a results folder")
        if self.index.exists() and not read_json(self.index):  # also refuses a newer format
            raise InputError(f"{self.index} is damaged, or not from gamma-sweep; move it away")

    @property
    def readable_cube(self) -> Path:
        """The cube, or the last one if a swap on a disk without atomic exchange is half done."""
        return self.last_cube if self.last_cube.exists() and not self.cube.exists() else self.cube

    def cube_names(self) -> list[str]:
        for _ in range(3):  # one look may fall between the renames of such a swap
            with suppress(FileNotFoundError):
                if found := sorted(self.readable_cube.glob("[!.]*/")):
                    return [path.name for path in found if path.is_dir()]
        return []

    def cube_attrs(self, sweep: str) -> dict[str, Any]:
        """A sweep's provenance, read without importing Zarr. Empty if it has no readable cube."""
        path = self.readable_cube / sweep / "zarr.json"
        attrs = _parse(path).get("attributes", {})
        check_format(path.parent, attrs.get("format_version", 1), FORMAT_VERSION)
        return attrs

    def cube_is_whole(self, sweep: str) -> bool:
        """Zarr itself would read a missing chunk as NaN. Format 1 has no checksum to go by."""
        attrs = self.cube_attrs(sweep)
        if attrs and attrs.get("format_version", 1) == 1 and "checksum" not in attrs:
            return True
        return attrs.get("checksum") == cube_checksum(self.readable_cube / sweep, attrs)

    def read_failures(self) -> dict[str, str]:
        """Why each failed cell failed, by its model's key."""
        return read_json(self.failures).get("causes", {})

    def write_failures(self, causes: dict[str, str]) -> None:
        if not self.failures.exists() or read_json(self.failures):
            write_json(self.failures, {"causes": causes})

    def require_ours(self) -> None:
        """Refuse a folder where a run would overwrite someone else's files."""
        if not self.index.exists() and not named_by_digest(self.plans):
            names = ("report.json", "store.json", "configs.json", "summary.json", "*.zarr")
            inner = (
                path for name in (*names, "drawn", "workflow") for path in self.state.glob(name)
            )
            for path in filter(Path.exists, (self.failures, self.cube, self.report, *inner)):
                raise InputError(f"{path} is not from gamma-sweep; choose another folder")

    def require_results(self) -> None:
        self.require_ours()
        if not self.index.exists():
            raise InputError(f"{self.root} holds no results; `gamma-sweep run` makes them")


def named_by_digest(folder: Path) -> list[Path]:
    """Our files in a folder of the state. Anything else there is the user's."""
    return [f for f in folder.glob("*") if re.fullmatch(r"[0-9a-f]{32}\.(json|npz)", f.name)]


def cube_checksum(group: Path, attrs: dict[str, Any]) -> str:
    """Of a group's attributes, and of all its arrays' files."""
    files = (f for f in group.glob("*/**/*") if f.is_file() and not f.name.startswith("."))
    contents = {file.relative_to(group).as_posix(): file_digest(file) for file in files}
    return digest(attrs | {"checksum": None}, contents)


def read_json(path: Path) -> dict[str, Any]:
    """What `write_json` stored. Empty if the file is missing, damaged or not ours."""
    content = _parse(path)
    if not isinstance(version := content.pop("format_version", None), int):
        return {}
    check_format(path, version, FORMAT_VERSION)
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}))


def _parse(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, TypeError, ValueError):
        return {}
