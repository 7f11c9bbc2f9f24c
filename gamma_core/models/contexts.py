"""The kinds of context. A new one is a class here, and a line in `CONTEXTS`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from gamma_core.models.parameters import NetParameters


@dataclass(frozen=True)
class Context:
    """By default it filters the signal, and a static net quantises the taps."""

    net: "NetParameters"
    feeds_back: ClassVar[bool] = False  # the taps are rebuilt from the previous winner
    ignores: ClassVar[tuple[str, ...]] = ("memory",)  # the parameters without effect

    @property
    def filters(self) -> bool:
        return self.net.order > 0 and not self.feeds_back

    @property
    def beta(self) -> float:
        return float(self.net.beta)

    @property
    def targets(self) -> range | None:
        """The lags and leads whose estimates are compared. None compares the taps themselves."""
        return None


class NoContext(Context):
    ignores = ("memory", "beta", "context")


class WinnerContext(Context):
    """The gamma paper's."""

    feeds_back = True


class SignalContext(Context):
    ignores = ()

    @property
    def targets(self) -> range:
        return range(-self.net.memory, 1)


class ForecastContext(Context):
    @property
    def targets(self) -> range:
        return range(1, self.net.horizon + 1)


class DelayContext(Context):
    ignores = ("memory", "beta")
    beta = 0.0


CONTEXTS: dict[str, type[Context]] = {
    "winner": WinnerContext,
    "signal": SignalContext,
    "forecast": ForecastContext,
    "delay": DelayContext,
}


def context_of(net: "NetParameters") -> Context:
    return (CONTEXTS[net.context] if net.order else NoContext)(net)
