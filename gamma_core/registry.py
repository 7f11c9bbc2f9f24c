"""The generators, models and measures that a config can name: ours, and those of plugins."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, TypeVar

from gamma_core.errors import InputError
from gamma_core.fingerprint import Site

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Registered:
    name: str
    site: Site  # the statement that registered it
    target: Any

    @property
    def is_ours(self) -> bool:
        return self.site.module.startswith("gamma_core.")


@dataclass(frozen=True, eq=False)
class Generator(Registered):
    temporal: bool
    spread: float | None

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        return arguments_of(self.target)

    def checked(self, given: dict[str, Any]) -> dict[str, Any]:
        """The options that differ from their defaults. Ours must suit their annotations."""
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        values = {}
        for name, value in given.items():
            if name not in self.options:
                known = ", ".join(sorted(self.options.keys() | {"noise"}))
                raise InputError(f"`{name}` does not apply to {self.name}, which takes {known}")
            if self.is_ours:
                finite = ConfigDict(allow_inf_nan=False)
                try:
                    rule = TypeAdapter(self.options[name].annotation, config=finite)
                    value = rule.validate_python(value)
                except ValidationError as error:
                    raise InputError(f"{name}: {error.errors()[0]['msg']}") from None
            if value != self.options[name].default:
                values[name] = value
        return values


@dataclass(frozen=True, eq=False)
class ModelKind(Registered):
    parameters: type | None

    @cached_property
    def estimator(self) -> Any:
        return resolve_name(self.target) if isinstance(self.target, str) else self.target

    @cached_property
    def arguments(self) -> dict[str, inspect.Parameter]:
        return arguments_of(self.parameters or self.estimator)


class Variable(NamedTuple):
    """How a cube describes one of its variables."""

    long_name: str
    units: str = "1"
    dims: tuple[str, ...] = ()  # those that follow the cell's own
    higher_is_better: bool = False


@dataclass(frozen=True, eq=False)
class Measure(Registered):
    variables: dict[str, Variable]
    optional: bool


Kind = TypeVar("Kind", bound=Registered)


class Registry(Mapping[str, Kind], Generic[Kind]):
    """Entries by name. Ours enter when their modules are imported, which the first look does."""

    def __init__(self, *our_modules: str) -> None:
        self._modules = our_modules
        self._entries: dict[str, Kind] = {}

    def __getitem__(self, name: str) -> Kind:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def add(self, entry: Kind) -> None:
        if not isinstance(entry.name, str) or not entry.name.replace("-", "_").isidentifier():
            raise InputError(f"register it under a name of letters, digits and _: {entry.name!r}")
        earlier = None if entry.is_ours else self.get(entry.name)
        if earlier and earlier.site.module != entry.site.module:
            raise InputError(f"`{entry.name}` is already registered by {earlier.site.module}")
        self._entries[entry.name] = entry

    def forget_plugins(self) -> None:
        self._entries = {name: entry for name, entry in self._entries.items() if entry.is_ours}

    @property
    def _all(self) -> dict[str, Kind]:
        while self._modules:
            module, *self._modules = self._modules  # type: ignore[assignment]
            resolve_name(f"gamma_core.{module}")
        return self._entries


GENERATORS: Registry[Generator] = Registry("datasets.generators", "datasets.clouds")
MODELS: Registry[ModelKind] = Registry("models.catalogue")
MEASURES: Registry[Measure] = Registry(
    *(f"sweep.measures.{topic}" for topic in ("errors", "topology", "recurrence", "forecasts"))
)


def register_generator(
    name: str, *, temporal: bool = True, spread: float | None = None
) -> Callable[[T], T]:
    """Let a config's datasets name a function as their `generator`.

    The function takes `length` and `seed`, and any options of its own. It returns observations as
    (time,) or (time, channel), or a pair of those and the true state.

    Parameters
    ----------
    name : str
        What a config calls it.
    temporal : bool
        False for a point cloud, whose function needs no `length` and may return (points, labels).
    spread : float, optional
        The standard deviation at the default options, of which `noise` is a share. Without it,
        each channel's is measured on the training part.

    Examples
    --------
    >>> from gamma_core import register_generator
    >>> import numpy as np
    >>> @register_generator("wave")
    ... def wave(length, seed, period=20.0):
    ...     return np.sin(2 * np.pi * (np.arange(length) + seed) / period)
    """
    return _registrar(GENERATORS, Generator, name, temporal, spread)


def register_model(name: str, *, parameters: type | None = None) -> Callable[[T], T]:
    """Let a config's sweeps list an estimator among their `models`.

    The estimator needs `fit(X)`, and `predict(X)`, which gives a unit's number for each row. Its
    constructor's arguments are the parameters that a sweep can set. It is given `random_state`,
    and `fit` and `predict` are given `lengths`, if they take them.

    Parameters
    ----------
    name : str
        What a config calls it.
    parameters : type, optional
        A class that checks the parameters without the estimator, which may then be given as the
        text "module:Class". Our own nets use this, so that checking a config is quick.

    Examples
    --------
    >>> from gamma_core import register_model
    >>> from sklearn.cluster import KMeans
    >>> _ = register_model("plain_kmeans")(KMeans)
    """
    return _registrar(MODELS, ModelKind, name, parameters)


def register_measure(
    name: str,
    *,
    long_name: str | None = None,
    units: str = "1",
    higher_is_better: bool = False,
    variables: dict[str, Variable] | None = None,
    optional: bool = False,
) -> Callable[[T], T]:
    """Take a function of each `Cell` in every sweep, as a variable of the cube.

    The function returns a number, a `DataArray`, whose dimensions join the cube, or None where the
    measure is undefined.

    Parameters
    ----------
    name : str
        The variable's name.
    long_name, units : str
        How figures label it.
    higher_is_better : bool
        Which way `choose_by` goes.
    variables : dict of Variable, optional
        For several variables from one computation. The function then returns a dict of arrays by
        these names, and the labels of any dimension of their own under that dimension's name.
    optional : bool
        Take it only in sweeps that list it under `measures: {include: [...]}`.

    Examples
    --------
    >>> from gamma_core import register_measure
    >>> @register_measure("switches", long_name="share of steps that change the winner")
    ... def switches(cell):
    ...     winners = cell.winners("test")
    ...     return (winners[1:] != winners[:-1]).mean()
    """
    declared = variables or {name: Variable(long_name or str(name), units, (), higher_is_better)}
    return _registrar(MEASURES, Measure, name, declared, optional)


def arguments_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that can be given by name."""
    arguments = inspect.signature(function).parameters.values()
    return {a.name: a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}


def _registrar(
    registry: Registry[Kind], kind: type[Kind], name: str, *details: Any
) -> Callable[[T], T]:
    if callable(name):
        raise InputError('give it a name in brackets, as in @register_measure("entropy")')

    def register(target: T) -> T:
        frame = sys._getframe(1)
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        site = Site(frame.f_globals["__name__"], frame.f_lineno)
        registry.add(kind(name, site, target, *details))
        return target

    return register
