"""The kinds of context. A new one is a class here, and a line in `CONTEXTS`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

if TYPE_CHECKING:
    from gamma_core.models.parameters import NetParameters


@dataclass(frozen=True)
class Context:
    """By default it filters the signal, and a static net quantises the taps."""

    net: "NetParameters"
    feeds_back: ClassVar[bool] = False  # the taps are rebuilt from the previous winner
    ignores: ClassVar[tuple[str, ...]] = ("memory", "alpha")  # the parameters without effect

    @property
    def filters(self) -> bool:
        return self.net.order > 0 and not self.feeds_back

    @property
    def beta(self) -> float:
        return float(self.net.beta)

    @property
    def alpha(self) -> tuple[float, ...] | None:
        """The taps' weights, summing to 1, or None for the paper's, which change with the stage."""
        return (1 / (self.net.order + 1),) * (self.net.order + 1)

    @property
    def targets(self) -> range | None:
        """The lags and leads whose estimates are compared. None compares the taps themselves."""
        return None


class NoContext(Context):
    ignores = ("memory", "alpha", "beta", "context")


class WinnerContext(Context):
    """The gamma paper's."""

    feeds_back = True
    ignores = ("memory",)

    @property
    def alpha(self) -> tuple[float, ...] | None:
        if self.net.alpha is None:
            return None
        weights = np.asarray(self.net.alpha, float)
        if not weights.ndim:
            weights = np.append(weights, np.full(self.net.order, (1 - weights) / self.net.order))
        return tuple(weights / weights.sum())


class SignalContext(Context):
    ignores = ("alpha",)

    @property
    def targets(self) -> range:
        return range(-self.net.memory, 1)


class ForecastContext(Context):
    @property
    def targets(self) -> range:
        return range(1, self.net.horizon + 1)


class DelayContext(Context):
    ignores = ("memory", "alpha", "beta")
    beta = 0.0


CONTEXTS: dict[str, type[Context]] = {
    "winner": WinnerContext,
    "signal": SignalContext,
    "forecast": ForecastContext,
    "delay": DelayContext,
}


def context_of(net: "NetParameters") -> Context:
    return (CONTEXTS[net.context] if net.order else NoContext)(net)
