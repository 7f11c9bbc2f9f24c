"""128-bit hashes of plain values and of files."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]


def digest(*values: Any) -> str:
    """Of plain JSON values. The order of a dict's keys does not matter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str | None:
    """Of a file's bytes, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def package_digest() -> str:
    """Of the text of all our source and templates, wherever it is installed."""
    files = (f for f in PACKAGE.rglob("*.*") if f.suffix == ".py" or "templates" in f.parts)
    return digest({file.relative_to(PACKAGE).as_posix(): file.read_text("utf-8") for file in files})
