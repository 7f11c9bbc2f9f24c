"""The axes of a sweep's grid."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

MAX_AXIS_LENGTH = 100_000


class Range(BaseModel):
    """Evenly spaced values, `stop` included."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    start: int | float
    stop: int | float
    step: int | float = 1

    @model_validator(mode="after")
    def _is_finite(self) -> Self:
        if self.step <= 0 or self.stop < self.start:
            raise ValueError("a range needs start <= stop and step > 0")
        if (self.stop - self.start) / self.step >= MAX_AXIS_LENGTH:
            raise ValueError(f"an axis holds at most {MAX_AXIS_LENGTH:,} values")
        return self

    def values(self) -> list[int | float]:
        """Counted in decimal, so that the third tenth is the 0.3 that a user would type."""
        start, stop, step = (Decimal(str(_tidy(v))) for v in (self.start, self.stop, self.step))
        kind = type(self.start + self.step)
        return [kind(start + i * step) for i in range(int((stop - start) / step) + 1)]


def labels(axis: list[Any]) -> list[Any]:
    """An axis as a coordinate: its values if they are all of one plain kind, else their text."""
    kinds = {type(value) for value in axis}
    return axis if kinds <= {int, float} or kinds == {bool} else [str(value) for value in axis]


def _tidy(value: Any) -> Any:
    """Drop the noise of binary arithmetic from a computed value such as 0.1 + 0.2."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _expand(raw: Any) -> list[Any]:
    if isinstance(raw, dict):
        raw = Range.model_validate(raw).values()
    if not isinstance(raw, list) or not raw:
        raise ValueError("give a list of values, or {start, stop, step}")
    axis = [_tidy(value) for value in raw]
    if len(set(labels(axis))) < len(axis):
        raise ValueError("a value is listed twice")
    return sorted(axis) if all(isinstance(value, int | float) for value in axis) else axis


Axis = Annotated[list[Any], BeforeValidator(_expand)]
