"""The layout of a results folder, and its stamped JSON files."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gamma_core.errors import InputError
from gamma_core.files import check_format, write_text

FORMAT_VERSION = 1


class Folder:
    """Where everything lies. Nothing inside needs the folder's own path, so it may be moved."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).resolve()
        self.index = self.root / "index.json"
        self.failures = self.root / "failures.json"
        self.cells = self.root / "cells"
        self.cube = self.root / "cube.zarr"
        self.figures = self.root / "figures"
        self.state = self.root / "state"
        self.datasets = self.state / "datasets"
        self.plans = self.state / "plans"
        self.drawn = self.state / "drawn"
        self.defaults = self.state / "defaults"
        self.report_record = self.state / "report.json"
        self.next_cube = self.state / "next.zarr"
        self.last_cube = self.state / "last.zarr"
        if self.root.is_file():
            raise InputError(f"{root} is a file, not a results folder")
        read_json(self.index)  # refuses a newer format before anything is touched

    @property
    def readable_cube(self) -> Path:
        """The cube, or the last one if a swap on a disk without atomic exchange is half done."""
        return self.last_cube if self.last_cube.exists() and not self.cube.exists() else self.cube

    def cube_names(self) -> list[str]:
        for _ in range(3):  # one look may fall between the renames of such a swap
            with suppress(FileNotFoundError):
                if found := sorted(self.readable_cube.glob("*/zarr.json")):
                    return [path.parent.name for path in found]
        return []

    def cube_attrs(self, sweep: str) -> dict[str, Any]:
        """A sweep's provenance, read without importing Zarr. Empty if it has no cube."""
        path = self.readable_cube / sweep / "zarr.json"
        attrs = _parse(path).get("attributes", {})
        check_format(path.parent, attrs.get("format_version", 1), FORMAT_VERSION)
        return attrs

    def read_failures(self) -> dict[str, str]:
        """Why each failed cell failed, by its model's key."""
        return read_json(self.failures).get("causes", {})

    def write_failures(self, causes: dict[str, str]) -> None:
        write_json(self.failures, {"causes": causes})

    def require_ours(self) -> None:
        """Refuse a folder where a run would overwrite someone else's files."""
        if "format_version" not in _parse(self.index) and not self.plans.exists():
            for path in (self.index, self.failures, self.cube, self.root / "report.html"):
                if path.exists():
                    raise InputError(f"{path} is not from gamma-sweep; choose another folder")

    def require_results(self) -> None:
        self.require_ours()
        if not self.index.exists():
            raise InputError(f"{self.root} holds no results; `gamma-sweep run` makes them")


def digest(*values: Any) -> str:
    """A 128-bit hash of plain JSON values. The order of a dict's keys does not matter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def read_json(path: Path) -> dict[str, Any]:
    """What `write_json` stored, or an empty dict if there is no such file."""
    content = _parse(path)
    check_format(path, content.pop("format_version", 1), FORMAT_VERSION)
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}))


def _parse(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged, or not from gamma-sweep; move it away") from None
