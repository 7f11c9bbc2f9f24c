"""How every file is stored: whole or not at all, and stamped with its format's version."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gamma_core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name[-100:]}")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def check_format(what: object, found: int, newest: int) -> None:
    """Refuse what a later release wrote."""
    if found > newest:
        raise InputError(
            f"{what} has format {found}, from a newer gamma-core; this one reads up to {newest},"
            " so upgrade it"
        )
