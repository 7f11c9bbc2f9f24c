"""How the neighbourhood and the learning rates shrink during one stage of training."""

import math
from typing import NamedTuple

from gamma_core.arrays import Singles
from gamma_core.kernels.jit import helper

# Units pulled by less than this stay where they are. It costs no measurable quality; 1e-2 does.
NEGLIGIBLE_PULL = 1e-5
# The schedule is evaluated again once its fastest value has changed by this share.
_DRIFT = 0.01

Span = tuple[float, float]


class Stage(NamedTuple):
    steps: int
    hold: int  # steps that share one evaluation of the schedule
    width: Span  # λ or σ, first and last
    weight_rate: Span  # ε_w
    context_rate: Span  # ε_c


def make_stage(steps: int, *spans: Span) -> Stage:
    fastest = max(abs(math.log(last / first)) for first, last in spans)
    hold = max(1, int(steps * _DRIFT / max(fastest, _DRIFT)))
    return Stage(steps, hold, *((float(first), float(last)) for first, last in spans))


@helper
def anneal(span: Span, progress: float) -> float:
    """v0 (vf / v0)^(n / n_max)."""
    return span[0] * (span[1] / span[0]) ** progress


@helper
def fill_falloff(falloff: Singles, width: float) -> int:
    """Tabulate h = exp(−distance / width) while it matters, and return the number of entries."""
    ratio, pull, reach = math.exp(-1 / width), 1.0, 0
    while reach < len(falloff) and pull >= NEGLIGIBLE_PULL:
        falloff[reach] = pull
        pull *= ratio
        reach += 1
    return reach
