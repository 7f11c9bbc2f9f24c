"""The parameters of the growing models, declared like those in `parameters`."""

from dataclasses import dataclass
from typing import Any

from gamma_core.errors import InputError
from gamma_core.models.parameters import (
    MAX_UNITS,
    Parameters,
    integer,
    one_of,
    optional,
    parameter,
    real,
)

DEFAULT_UNITS, DEFAULT_CAP = 100, 1000


@dataclass(eq=False, repr=False)
class GrowingParameters(Parameters):
    winner_rate: float = parameter(0.06, real(0, 1))
    neighbor_rate: float = parameter(0.002, real(0, 1))


@dataclass(eq=False, repr=False)
class GNGParameters(GrowingParameters):
    n_units: int = parameter(DEFAULT_UNITS, integer(2, MAX_UNITS))
    winner_rate: float = parameter(0.2, real(0, 1))
    neighbor_rate: float = parameter(0.006, real(0, 1))
    max_age: int = parameter(50, integer(1, 10**9))


@dataclass(eq=False, repr=False)
class GCSParameters(GrowingParameters):
    n_units: int | None = parameter(None, optional(integer(3, MAX_UNITS)))  # type: ignore[assignment]
    insertion: str = parameter("hits", one_of("hits", "error"))
    removal: float = parameter(0.0, real(0, 1, "[)"))
    min_meshes: int | None = parameter(None, optional(integer(1, MAX_UNITS // 3)))
    stop: str = parameter("size", one_of("size", "topology"))

    def _checked(self) -> dict[str, Any]:
        values = super()._checked()
        if self.stop == "size":
            return values | {"n_units": values["n_units"] or DEFAULT_UNITS}
        if self.removal or self.min_meshes:
            raise InputError(
                "stop='topology' finds the meshes itself: leave out removal and min_meshes"
            )
        if self.init is not None and self.epochs:
            raise InputError("stop='topology' starts a new mesh for each cluster: leave out init")
        del values["insertion"]
        return values | {"n_units": values["n_units"] or DEFAULT_CAP}
