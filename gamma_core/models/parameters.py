"""Each model parameter once: its default, its valid values and when it has no effect.

The estimators inherit their constructors from these classes, and sweeps check a config against them
without importing numba or scikit-learn.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from gamma_core.errors import InputError

CONTEXTS = ("winner", "signal", "forecast", "delay")
MAX_UNITS = 65_536
MAX_ORDER = 1_000
MAX_WINDOW = 10_000_000

# A rule returns the value in its plain JSON form, or raises ValueError saying what it should be.
Rule = Callable[[Any], Any]


def integer(low: int, high: int) -> Rule:
    def check(value: Any) -> int:
        if (
            isinstance(value, bool)
            or not isinstance(value, int | np.integer)
            or not low <= value <= high
        ):
            raise ValueError(f"a whole number from {low} to {high:,}")
        return int(value)

    return check


def real(low: float, high: float, ends: str = "[]") -> Rule:
    """A number in an interval whose `ends` are written as in mathematics."""

    def check(value: Any) -> float:
        number = (
            float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        )
        excluded = [end for end, mark in zip((low, high), ends, strict=True) if mark in "()"]
        if not low <= number <= high or number in excluded:
            raise ValueError(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}")
        return number

    return check


def one_of(*choices: Any) -> Rule:
    def check(value: Any) -> Any:
        if not np.isscalar(value) or value not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return choices[choices.index(value)]

    return check


def pair(rule: Rule) -> Rule:
    def check(value: Any) -> list[Any]:
        if not isinstance(value, Sequence | np.ndarray) or len(value) != 2:
            raise ValueError("a pair of numbers")
        try:
            return [rule(item) for item in value]
        except ValueError as error:
            raise ValueError(f"a pair, each {error}") from None

    return check


def optional(rule: Rule) -> Rule:
    return lambda value: None if value is None else rule(value)


def parameter(default: Any, rule: Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


_RATES = pair(real(0, 1, "(]"))
_WIDTH = real(0, math.inf, "()")


@dataclass(eq=False, repr=False)
class Parameters:
    n_units: int = parameter(100, integer(1, MAX_UNITS))
    order: int = parameter(0, integer(0, MAX_ORDER))
    beta: float = parameter(0.5, real(0, 1, "[)"))
    epochs: int = parameter(100, integer(0, 10**9))
    context: str = parameter("winner", one_of(*CONTEXTS))
    memory: int = parameter(30, integer(1, 10_000))
    horizon: int = parameter(10, integer(1, 1_000))
    downsample: int = parameter(1, integer(1, MAX_WINDOW))
    detrend: int = parameter(0, integer(0, MAX_WINDOW))
    init: Any = None
    standardize: bool = parameter(True, one_of(True, False))
    random_state: Any = None

    def _checked(self) -> dict[str, Any]:
        """The values that shape the fit, in canonical form. Subclasses add joint checks.

        `init` depends on the data and is checked with it.
        """
        values = {}
        for declared in fields(self):
            if rule := declared.metadata.get("rule"):
                value = getattr(self, declared.name)
                try:
                    values[declared.name] = rule(value)
                except ValueError as error:
                    raise InputError(f"{declared.name} must be {error}, not {value!r}") from None
        if 0 < self.detrend <= self.downsample:
            raise InputError(
                f"detrend={self.detrend} would remove the whole signal: it is a window in rows,"
                f" and must be longer than downsample={self.downsample}"
            )
        if self.order == 0 or self.context != "signal":
            del values["memory"]
        if self.order == 0 or self.context == "delay":
            del values["beta"]
        if self.order == 0:
            del values["context"]
        return values


@dataclass(eq=False, repr=False)
class ScheduleParameters(Parameters):
    """The gamma paper's two stages. Each pair is annealed from its first value to its last."""

    first_width: float | None = parameter(None, optional(_WIDTH))
    last_width: float = parameter(0.01, _WIDTH)
    weight_rate: tuple[float, float] = parameter((0.3, 0.001), _RATES)
    tuning_weight_rate: tuple[float, float] = parameter((0.001, 0.001), _RATES)
    context_rate: tuple[float, float] = parameter((0.3, 0.001), _RATES)

    def _checked(self) -> dict[str, Any]:
        values = super()._checked()
        if values.get("context") != "winner":
            del values["context_rate"]
        return values


@dataclass(eq=False, repr=False)
class SOMParameters(ScheduleParameters):
    shape: tuple[int, int] | None = parameter(None, optional(pair(integer(1, MAX_UNITS))))

    def _checked(self) -> dict[str, Any]:
        values = super()._checked()
        side = math.isqrt(self.n_units)
        if self.shape is None and side**2 != self.n_units:
            raise InputError(
                f"a SOM needs a square n_units, such as {side**2} or {(side + 1) ** 2},"
                f" or shape=(rows, columns); got n_units={self.n_units}"
            )
        rows, columns = values["shape"] or (side, side)
        if rows * columns > MAX_UNITS:
            raise InputError(f"shape={self.shape} has more than the limit of {MAX_UNITS:,} units")
        return values | {"n_units": rows * columns, "shape": [rows, columns]}
