"""The code that a function or class can run, found by following names from statement to statement.

A method counts once its class is reached and any reached code looks up an attribute of its name.
Our package is followed, and so are a plugin's own modules. Installed libraries are not.
"""

import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from gamma_core.fingerprint.content import PACKAGE, digest
from gamma_core.fingerprint.syntax import ANY_ATTRIBUTE, Dotted, Module, Statement, parse_module

_OURS = PACKAGE.name
_BOOKKEEPING = tuple(f"{_OURS}.{name}" for name in ("fingerprint", "registry", "kernels.cache"))
# Their classes call only the standard methods of a subclass, and only when asked to.
_PASSIVE_BASES = ("sklearn.base.", "abc.", "typing.")


class Site(NamedTuple):
    """Where some code starts: a name in a module, or the statement at a line of it."""

    module: str
    at: str | int


class Reach:
    """All the code that `sites` can run, if `calls` are the methods that are called on them."""

    def __init__(self, sites: Iterable[Site], calls: Iterable[str] = ()) -> None:
        self.attributes = set(calls)
        self.own_attributes: set[str] = set()  # those looked up at a site, or in a plugin
        self._forms: set[str] = set()
        self._seen: set[object] = set()
        self._pending: list[tuple[Module, Statement, bool]] = []
        self._uncalled: list[tuple[str, Module, Statement]] = []
        sites = list(sites)
        self._packages = {site.module.partition(".")[0] for site in sites}
        for site in sites:
            self._start(site)
        while self._pending:
            while self._pending:
                self._take(*self._pending.pop())
            self._call_methods()

    @property
    def digest(self) -> str:
        return digest(sorted(self._forms))

    @property
    def modules(self) -> list[str]:
        return sorted(name for name in self._seen if isinstance(name, str))

    def _start(self, site: Site) -> None:
        if not (module := self._open(site.module)):
            raise LookupError(f"there is no source of {site.module}")
        if isinstance(site.at, str):
            self._resolve(module, (site.at,), is_root=True)
        else:
            self._pending += [(module, s, True) for s in module.statements if site.at in s.lines]

    def _take(self, module: Module, statement: Statement, is_root: bool) -> None:
        if not self._is_new((statement, is_root)):
            return
        self._forms.add(statement.form)
        ours = module.name.startswith(f"{_OURS}.")
        attributes = statement.attributes - {ANY_ATTRIBUTE} if ours else statement.attributes
        self.attributes |= attributes
        self.own_attributes |= attributes if is_root or not ours else set()
        for reference in statement.references:
            self._resolve(module, reference, statement, is_root and reference in statement.bases)
        for name in statement.loaded:
            self._import(tuple(name.split(".")), (), False)
        # A library may call any method of a user's object that it is given, or that extends it.
        sparing = ours or (is_root and not self._extends_a_library(module, statement))
        for name, method in statement.methods:
            if sparing:
                self._uncalled.append((name, module, method))
            else:
                self._pending.append((module, method, False))

    def _call_methods(self) -> None:
        uncalled, self._uncalled = self._uncalled, []
        for name, module, method in uncalled:
            unknown = ANY_ATTRIBUTE in self.attributes and not module.name.startswith(f"{_OURS}.")
            if unknown or name in self.attributes:
                self._pending.append((module, method, False))
            else:
                self._uncalled.append((name, module, method))

    def _resolve(
        self, module: Module, name: Dotted, within: Statement | None = None, is_root: bool = False
    ) -> None:
        first, rest = name[0], name[1:]
        self._pending += [(module, each, is_root) for each in module.definitions.get(first, ())]
        for imports in (module.imports, within.imports) if within else (module.imports,):
            for target in imports.get(first, ()):
                if target[0] != _OURS:  # so that taking a name from elsewhere counts as an edit
                    self._forms.add(f"{first} = {'.'.join(target)}")
                self._import(target, rest, is_root)
            for target in imports.get("*", ()):
                self._import((*target[:-1], first), rest, is_root)

    def _import(self, target: Dotted, rest: Dotted, is_root: bool) -> None:
        """Walk down through modules until a name is none, and take that from the last one."""
        path = (*target, *rest)
        if not self._is_new((path, is_root)) or not (module := self._open(path[0])):
            return
        for depth in range(1, len(path)):
            if depth >= len(target) - 1:  # the earlier parts of a target can only be modules
                self._resolve(module, path[depth:], is_root=is_root)
            if not (module := self._open(".".join(path[: depth + 1]))):
                return
        # The module itself is used as a value, so anything in it may be.
        self._pending += [(module, statement, False) for statement in module.statements]

    def _open(self, name: str) -> Module | None:
        top = name.partition(".")[0]
        if name.startswith(_BOOKKEEPING) or (self._packages == {_OURS} and top != _OURS):
            return None
        path = source_of(name)
        if not path or (is_installed(path) and top not in (_OURS, *self._packages)):
            return None
        module = parse_module(name, path) if path.is_file() else Module(name)
        if self._is_new(name):
            self._pending += [(module, effect, False) for effect in module.effects]
            if top != _OURS:  # a user's module may be imported only for its effects
                for targets in list(module.imports.values()):
                    for target in targets:
                        if target[0] != _OURS:
                            self._open(target[0])
        return module

    def _extends_a_library(self, module: Module, statement: Statement) -> bool:
        bases = (
            ".".join((*target, *base[1:]))
            for base in statement.bases
            for target in module.imports.get(base[0], ())
        )
        return any(
            not base.startswith(_PASSIVE_BASES) and not self._open(base.partition(".")[0])
            for base in bases
        )

    def _is_new(self, item: object) -> bool:
        new = item not in self._seen
        self._seen.add(item)
        return new


def is_installed(file: Path) -> bool:
    """Whether it belongs to Python or to an installed library."""
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return in_library or file.is_relative_to(Path(os.__file__).parent)


@cache
def source_of(module: str) -> Path | None:
    """A module's Python file or, for a package without one, its folder. Nothing is imported."""
    parent, _, name = module.rpartition(".")
    if module == _OURS:
        return PACKAGE / "__init__.py"
    if module in sys.stdlib_module_names:
        return None
    if not parent:
        spec = find_spec(module) if module != "__main__" else None
    elif (above := source_of(parent)) and (above.is_dir() or above.stem == "__init__"):
        spec = PathFinder.find_spec(name, [str(above if above.is_dir() else above.parent)])
    else:
        return None
    if spec and not spec.origin and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(str(spec.origin)) if spec and str(spec.origin).endswith(".py") else None
