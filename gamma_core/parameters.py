"""Declaring an estimator's parameters: dataclass fields, whose annotations pydantic checks.

Nothing here imports numba or scikit-learn, so sweeps can check a config quickly.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from gamma_core.errors import InputError

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]

# These say how a result is reached, and never change it.
RUN_OPTIONS = ("n_jobs", "progress")


@dataclass(eq=False, repr=False)
class Parameters:
    """Subclasses are dataclasses too. Fields annotated `Any` are left to the estimator."""

    def _checked(self) -> dict[str, Any]:
        """The values that shape the fit, as plain JSON. Subclasses add joint checks."""
        kind: type = type(self)
        schema = _schema(kind)
        given = {name: _plain(getattr(self, name)) for name in schema.model_fields}
        try:
            return schema(**given).model_dump(mode="json", exclude=set(RUN_OPTIONS))
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            faults = [fault for fault in error.errors() if fault["loc"][0] == name]
            rule = " or ".join(dict.fromkeys(map(_rule, faults)))
            raise InputError(f"{name} must {rule}, not {getattr(self, name)!r}") from None


@cache
def _schema(kind: type) -> type[BaseModel]:
    declaring = next(base for base in kind.__mro__ if "__dataclass_fields__" in vars(base))
    hints = get_type_hints(declaring, include_extras=True)
    rules: dict[str, Any] = {
        field.name: (hints[field.name], ...)
        for field in fields(declaring)
        if hints[field.name] is not Any
    }
    config = ConfigDict(strict=True, allow_inf_nan=False, protected_namespaces=())
    return create_model(kind.__name__, __config__=config, **rules)


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and every sequence as a tuple."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def _rule(fault: Any) -> str:
    if fault["type"] == "missing":
        return "have more items"
    rule = fault["msg"].partition(" should ")[2].partition(" after validation")[0]
    return rule.replace("a valid integer", "a whole number").replace("a valid ", "a ")
