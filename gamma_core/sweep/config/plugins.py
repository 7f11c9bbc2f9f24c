"""Importing the plugins that a config names, and pointing at the line where one fails."""

import hashlib
import sys
import traceback
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import NamedTuple, Self

from gamma_core.errors import InputError
from gamma_core.fingerprint import code_digest, forget_sources
from gamma_core.fingerprint.reach import is_installed, source_of
from gamma_core.registry import GENERATORS, MEASURES, MODELS, Registered

_own_modules: set[str] = set()  # what the last call imported of the user's
_own_folders: list[str] = []


class Plugins(NamedTuple):
    """A config's plugins as the driver loaded them, for its steps and workers to load alike."""

    names: tuple[str, ...]
    home: str
    code: str

    @classmethod
    def loaded(cls, names: Sequence[str], home: Path) -> Self:
        return cls(tuple(names), str(home), _code_digest())

    @lru_cache(maxsize=1)  # noqa: B019
    def activate(self) -> None:
        load_plugins(self.names, Path(self.home))
        if _code_digest() != self.code:
            raise InputError("a plugin was edited during the run, or differs here; run again")


def is_file(plugin: str) -> bool:
    return plugin.endswith(".py")


def load_plugins(plugins: Sequence[str], home: Path) -> None:
    """Register just these plugins, as their files now stand. `home` is the config's folder."""
    _forget()
    if not plugins:
        return
    # Bytecode is dated to the second, so it could hide an edit that the keys have seen.
    sys.dont_write_bytecode = True
    folders = [home, *((home / plugin).parent for plugin in plugins if is_file(plugin))]
    _own_folders.extend(f for f in dict.fromkeys(map(str, folders)) if f not in sys.path)
    sys.path += _own_folders
    invalidate_caches()
    before, packages = set(sys.modules), {plugin.partition(".")[0] for plugin in plugins}
    try:
        for plugin in plugins:
            _import_file(home / plugin) if is_file(plugin) else _import_anew(plugin)
    except (Exception, SystemExit) as error:
        raise InputError(f"plugin {Path(plugin).name}: {describe(error)}") from None
    finally:
        for name in sys.modules.keys() - before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if name.partition(".")[0] in packages or (file and _is_users(Path(file))):
                _own_modules.add(name)


def describe(error: BaseException, entry: Registered | None = None) -> str:
    """An error in one line, led by the user's file and line if it arose in or under `entry`."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    places = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    own = None if not entry or entry.is_ours else source_of(entry.site.module)
    places = [(file, line) for file, line in places if file == own or _is_users(file)]
    if own and entry:
        places.insert(0, (own, int(entry.site.at)))
    if isinstance(error, SyntaxError) and error.filename:
        places.append((Path(error.filename), error.lineno))
    place = f"{places[-1][0].name}:{places[-1][1]}: " if places else ""
    return place + kind + " ".join(str(error).split())


def _entries() -> list[Registered]:
    return [
        e for registry in (GENERATORS, MODELS, MEASURES) for e in registry.values() if not e.is_ours
    ]


def _code_digest() -> str:
    return code_digest(*(entry.site for entry in _entries()), calls=("fit", "predict"))


def _is_users(file: Path) -> bool:
    ours = file.is_relative_to(Path(__file__).parents[2])
    return file.is_absolute() and not ours and not is_installed(file)


def _import_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stem.isidentifier() and source_of(path.stem) == path:
        _import_anew(path.stem)
        return
    # Its own name is taken, as `signal` would be, or is none that Python can import.
    name = f"plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def _import_anew(name: str) -> None:
    """A module that the caller had imported must register again."""
    if not any(entry.site.module == name for entry in _entries()):
        sys.modules.pop(name, None)
    import_module(name)


def _forget() -> None:
    if _own_modules:
        forget_sources()
    for registry in (GENERATORS, MODELS, MEASURES):
        registry.forget_plugins()
    while _own_modules:
        sys.modules.pop(_own_modules.pop(), None)
    while _own_folders:
        sys.path.remove(_own_folders.pop())
