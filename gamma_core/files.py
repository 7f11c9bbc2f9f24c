"""How every file is stored: whole or not at all, and stamped with its format's version."""

import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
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


@cache
def cache_folder() -> Path:
    """The user's cache or, if that cannot be written, a temporary one. Private: it holds code."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    for folder in (Path(home, "gamma-core"), Path(tempfile.gettempdir(), f"gamma-{os.getuid()}")):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    return Path(tempfile.mkdtemp())


@contextmanager
def keep_as_private_as(sources: Iterable[Path]) -> Iterator[None]:
    """What is written meanwhile grants others no access that one of these files denies them."""
    usual = mask = os.umask(0o077)
    for source in filter(Path.exists, sources):
        mode = source.stat().st_mode
        mask |= (0 if mode & stat.S_IRGRP else 0o070) | (0 if mode & stat.S_IROTH else 0o007)
    os.umask(mask)
    try:
        yield
    finally:
        os.umask(usual)
