"""Digests of the package's own source, which key compiled kernels and trained cells."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parent
_IMPORT = re.compile(r"^from (gamma_core[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    """Hash `modules` and every module of this package that they import at their top level.

    Modules whose names start with an entry of `without` are neither hashed nor followed. Nothing
    is imported, and neither the install's location nor its line endings matter.
    """
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in sources and not module.startswith(without):
            sources[module] = _source(module)
            pending += _imports(sources[module])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:32]


def _path(module: str) -> Path:
    base = _ROOT.joinpath(*module.split(".")[1:])
    return base / "__init__.py" if base.is_dir() else base.with_suffix(".py")


@cache
def _source(module: str) -> str:
    return _path(module).read_text(encoding="utf-8")


def _imports(source: str) -> list[str]:
    found = []
    for parent, names in _IMPORT.findall(source):
        for name in re.findall(r"\w+", names):
            child = f"{parent}.{name}"
            found.append(child if name.islower() and _path(child).is_file() else parent)
    return found
