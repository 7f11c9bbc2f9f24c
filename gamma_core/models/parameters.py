"""Each model parameter once: its default, its valid values and when it has no effect.

The estimators inherit their constructors from these classes, and sweeps check a config against them
without importing numba or scikit-learn.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from gamma_core.errors import InputError
from gamma_core.models.contexts import CONTEXTS, context_of
from gamma_core.parameters import Parameters, Positive

MAX_UNITS = 65_536
MAX_ORDER = 1_000
MAX_WINDOW = 10_000_000

Units = Annotated[int, Field(ge=1, le=MAX_UNITS)]
Rate = Annotated[float, Field(gt=0, le=1)]


@dataclass(eq=False, repr=False)
class NetParameters(Parameters):
    n_units: Units = 100
    order: Annotated[int, Field(ge=0, le=MAX_ORDER)] = 0
    beta: Annotated[float, Field(ge=0, lt=1)] = 0.5
    epochs: Annotated[int, Field(ge=0, le=10**9)] = 100
    context: Literal[*CONTEXTS] = "winner"  # type: ignore[valid-type]
    memory: Annotated[int, Field(ge=1, le=10_000)] = 30
    horizon: Annotated[int, Field(ge=1, le=1_000)] = 10
    downsample: Annotated[int, Field(ge=1, le=MAX_WINDOW)] = 1
    detrend: Annotated[int, Field(ge=0, le=MAX_WINDOW)] = 0
    init: Any = None  # checked with the data
    standardize: bool = True
    random_state: Any = None

    def _checked(self) -> dict[str, Any]:
        values = super()._checked()
        if 0 < self.detrend <= self.downsample:
            raise InputError(
                f"detrend={self.detrend} would remove the whole signal: it is a window in rows,"
                f" and must be longer than downsample={self.downsample}"
            )
        ignored = context_of(self).ignores
        return {name: value for name, value in values.items() if name not in ignored}


@dataclass(eq=False, repr=False)
class ScheduleParameters(NetParameters):
    """The gamma paper's two stages. Each pair is annealed from its first value to its last."""

    first_width: Positive | None = None
    last_width: Positive = 0.01
    weight_rate: tuple[Rate, Rate] = (0.3, 0.001)
    tuning_weight_rate: tuple[Rate, Rate] = (0.001, 0.001)
    context_rate: tuple[Rate, Rate] = (0.3, 0.001)

    def _checked(self) -> dict[str, Any]:
        values = super()._checked()
        if not context_of(self).feeds_back:
            del values["context_rate"]
        return values


@dataclass(eq=False, repr=False)
class SOMParameters(ScheduleParameters):
    shape: tuple[Units, Units] | None = None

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
