"""What made a sweep. The page is passed on to others, so it names none of the user's folders."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

if TYPE_CHECKING:
    import xarray as xr


def facts(cube: "xr.Dataset") -> dict[str, str]:
    def pairs(key: str) -> str:
        return ", ".join(f"{name} {value}" for name, value in json.loads(cube.attrs[key]).items())

    sizes = " × ".join(f"{size} {axis}" for axis, size in cube["status"].sizes.items())
    return {
        "Made from": cube.attrs["source"],
        "Created": cube.attrs["created"],
        "Cells": f"{cube['status'].size:,} ({sizes}); {cube.attrs['failed_cells']:,} failed",
        "Code hash": cube.attrs["code_hash"],
        "Data hashes": pairs("data_hashes"),
        "Versions": pairs("versions"),
    }


def config_text(as_json: str) -> str:
    """A resolved config as YAML, with each path cut down to the file's name."""

    def with_names(entry: dict[str, Any]) -> dict[str, Any]:
        for key in ("path", "plugins"):
            if isinstance(paths := entry.get(key), str):
                entry[key] = Path(paths).name
            elif isinstance(paths, list):
                entry[key] = [Path(str(path)).name for path in paths]
        return entry

    config = json.loads(as_json, object_hook=with_names)
    return yaml.safe_dump(config, allow_unicode=True, sort_keys=False, default_flow_style=None)


def without_folders(message: str) -> str:
    """An error's message, with each absolute path cut down to the file's name."""
    return re.sub(r"""(?<![\w.:/)])(/[^\s/][^/\n'":,]*)+/""", "", message)
