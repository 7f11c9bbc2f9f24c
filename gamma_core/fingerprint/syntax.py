"""A module's statements, with what each refers to. Nothing is imported or run.

A statement's `form` leaves out all that cannot change a result: layout, comments, docstrings,
functions' annotations and the words of errors. It is the same under every version of Python.
"""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

Dotted = tuple[str, ...]
ANY_ATTRIBUTE = "*"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_INERT_FIELDS = {"ctx", "kind", "returns", "type_comment", "exc"}
# Any other decorator may hand a method to a library, which can then call it unseen.
_PLAIN_DECORATORS = {"property", "cached_property", "staticmethod", "classmethod", "as_fitted"}
_REGISTRARS = {"register_generator", "register_model", "register_measure"}


@dataclass(eq=False)
class Statement:
    """One at the top of a module, or a method. A class's own leaves out its `methods`."""

    lines: range
    form: str = ""
    references: set[Dotted] = field(default_factory=set)  # such as ("np", "linalg", "norm")
    attributes: set[str] = field(default_factory=set)  # all that it looks up, on any object
    imports: dict[str, list[Dotted]] = field(default_factory=lambda: defaultdict(list))
    loaded: set[str] = field(default_factory=set)  # modules that it imports by a string
    binds: set[str] = field(default_factory=set)
    bases: list[Dotted] = field(default_factory=list)
    methods: list[tuple[str, "Statement"]] = field(default_factory=list)


@dataclass(eq=False)
class Module:
    name: str
    statements: list[Statement] = field(default_factory=list)
    definitions: dict[str, list[Statement]] = field(default_factory=lambda: defaultdict(list))
    imports: dict[str, list[Dotted]] = field(default_factory=lambda: defaultdict(list))
    effects: list[Statement] = field(default_factory=list)  # run for what they do, not define


@cache
def read_source(path: Path) -> list[bytes]:
    """A module's text, and that of any stub, which holds the names that load on first use."""
    return [file.read_bytes() for file in (path, path.with_suffix(".pyi")) if file.exists()]


@cache
def parse_module(name: str, path: Path) -> Module:
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    nodes = [node for text in read_source(path) for node in ast.parse(text, path).body]
    module = Module(name)
    for node in nodes:
        if _is_inert(node):
            continue
        statement = _Reader(package).read(node)
        module.statements.append(statement)
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            for alias, targets in statement.imports.items():
                module.imports[alias] += targets
        for bound in statement.binds | (_extended(node) & module.definitions.keys()):
            module.definitions[bound].append(statement)
        used = {reference[-1] for reference in statement.references}
        if not _only_defines(node) and not used & _REGISTRARS:
            module.effects.append(statement)
    return module


class _Reader:
    def __init__(self, package: str) -> None:
        self.package = package
        self.globals: set[str] = set()

    def read(self, node: ast.stmt) -> Statement:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        self.found = Statement(range(first, (node.end_lineno or first) + 1))
        self.tokens: list[str] = []
        if isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if _is_plain_method(each)]
            self.found.methods = [(m.name, _Reader(self.package).read(m)) for m in methods]  # type: ignore[attr-defined]
            self.found.bases = [base for base in map(_dotted, node.bases) if base]
            node.body = [each for each in node.body if each not in methods]
        self._visit(node)
        if isinstance(node, ast.ClassDef):
            self.found.binds = {node.name}
        self.found.form = " ".join(self.tokens)
        return self.found

    def _visit(self, node: Any) -> None:
        if isinstance(node, list):
            self.tokens.append("[")
            for item in node:
                if not _is_inert(item):
                    self._visit(item)
            self.tokens.append("]")
        elif not isinstance(node, ast.AST):
            self.tokens.append(repr(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node)
        elif isinstance(node, ast.Name | ast.Attribute) and (name := _dotted(node)):
            self.tokens.append(".".join(name))
            self.found.attributes.update(name[1:])
            if len(name) == 1 and isinstance(node.ctx, ast.Store):
                self.found.binds.add(name[0])
            else:
                self.found.references.add(name)
        elif isinstance(node, _SCOPES):
            self._scope(node)
        else:
            self._note(node)
            self._fields(node)

    def _fields(self, node: ast.AST) -> None:
        self.tokens.append(f"{type(node).__name__}(")
        for name, value in ast.iter_fields(node):
            inert = name in _INERT_FIELDS or (name == "annotation" and isinstance(node, ast.arg))
            if value is not None and value != [] and not inert:
                self.tokens.append(name)
                self._visit(value)
        self.tokens.append(")")

    def _scope(self, node: Any) -> None:
        """Local names hide the module's, but not in what is evaluated before the scope opens."""
        found = self.found
        outer, binds = found.references, found.binds
        found.references, found.binds = set(), set()
        self._fields(node)
        local = found.binds - self.globals
        found.references = outer | {name for name in found.references if name[0] not in local}
        found.binds = binds
        if hasattr(node, "generators"):
            self._visit(node.generators[0].iter)
        else:
            self._visit([*node.args.defaults, *node.args.kw_defaults])
        if isinstance(node, _FUNCTIONS):
            self._visit(node.decorator_list)
            binds.add(node.name)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.arg(arg=name) | ast.ClassDef(name=name):
                self.found.binds.add(name)
            case ast.Attribute(attr=name):
                self.found.attributes.add(name)
            case ast.Global(names=names):
                self.globals.update(names)
            case ast.Call(ast.Name("getattr" | "hasattr"), [_, name, *_]):
                known = isinstance(name, ast.Constant)
                self.found.attributes.add(str(name.value) if known else ANY_ATTRIBUTE)  # type: ignore[attr-defined]
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if _dotted(function)[-1:] in (("import_module",), ("__import__",)):
                    self.found.loaded.add(resolve_name(name, self.package))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            target = alias.name
            if isinstance(node, ast.ImportFrom):
                parent = "." * node.level + (node.module or "")
                target = f"{resolve_name(parent, self.package or '__main__')}.{target}"
            elif not alias.asname:
                target = target.partition(".")[0]
            name = alias.asname or alias.name.partition(".")[0]
            self.found.imports[name].append(tuple(target.split(".")))


def _dotted(node: ast.AST) -> Dotted:
    """`a.b.c` as its parts; empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return (*owner, node.attr) if (owner := _dotted(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def _is_inert(node: Any) -> bool:
    match node:
        case ast.Expr(ast.Constant()):
            return True
        case ast.If(test=ast.Name("TYPE_CHECKING"), orelse=[]):
            return True
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]):
            return True
    return False


def _is_plain_method(node: ast.stmt) -> bool:
    return (
        isinstance(node, _FUNCTIONS)
        and not node.name.startswith("__")
        and all(set(_dotted(each)[-1:]) & _PLAIN_DECORATORS for each in node.decorator_list)
    )


def _only_defines(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return all(isinstance(target, ast.Name | ast.Tuple) for target in node.targets)
    return isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.AnnAssign, ast.Import, ast.ImportFrom))


def _extended(node: ast.stmt) -> set[str]:
    """The names that a definition adds to by its decorator, as `@overload(f)` and `@f.register`."""
    names = set()
    for decorator in getattr(node, "decorator_list", ()):
        call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
        if len(function := _dotted(call.func)) > 1:
            names.add(function[0])
        names |= {argument.id for argument in call.args if isinstance(argument, ast.Name)}
    return names
