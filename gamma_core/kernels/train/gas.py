"""The neural gas's neighbourhood: h = exp(−rank / λ), ranking only the units that h reaches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.distance import NO_KEY, index_mask_for, key_unit
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import address, load, store
from gamma_core.kernels.simd.sorting import RUN
from gamma_core.kernels.simd.vector import Vector, reinterpret, splat
from gamma_core.kernels.table import aligned
from gamma_core.kernels.train.loop import Training, choose_expecting, train_epochs
from gamma_core.kernels.train.net import Net
from gamma_core.kernels.train.ranking import make_ranker, rank
from gamma_core.kernels.update import Update, nudge

_UNITS_PER_NUDGE = 24  # a pass over this many units costs as much as moving one alone


class Gas(NamedTuple):
    keys: NDArray[np.uint32]  # of every lane, for the current step
    pulls: NDArray[np.uint32]  # h of every lane, zero between steps; integers are quicker to place
    ranker: Any
    ranks: bool = True


def gas_of(lanes: int, ranker: Any) -> Gas:
    return Gas(aligned((lanes,), np.uint32, NO_KEY), aligned((lanes,), np.uint32, 0), ranker)


def make_gas(n_units: int, samples: int) -> Gas:
    # A remembered key may be padding, which names the highest unit that a key can.
    return gas_of(int(index_mask_for(n_units)) + 1 + RUN, make_ranker(n_units, samples))


@inline
def resize(gas: Gas, net: Net, reach: int) -> None:
    """Ranks read the falloff as it is."""


@inline
def are_few(net: Net, reach: int) -> bool:
    """Whether the units in reach are quicker to move one by one."""
    return reach * _UNITS_PER_NUDGE <= net.n_units


@inline
def _gather(gas: Gas, net: Net, update: Update, reach: int) -> tuple[int, int]:
    if reach == 1:
        nudge(net.table, update, update.winner, np.float32(1))
        return 0, 0
    best = rank(gas.ranker, net, address(gas.keys, 0), update, reach)
    falloff, pulls = address(net.falloff, 0), address(gas.pulls, 0)
    if are_few(net, reach):
        for place in range(reach):
            nudge(net.table, update, key_unit(best[place], net.index_mask), falloff[place])
        return 0, 0
    for place in range(reach):
        pulls[key_unit(best[place], net.index_mask)] = reinterpret(falloff[place], np.uint32)
    return 0, net.lanes


@inline
def pull(gas: Gas, update: Update, first: int, lanes: Vector) -> Vector:
    pulls = load(gas.pulls, first, lanes)
    store(gas.pulls, first, splat(np.uint32(0), lanes))
    return reinterpret(pulls, np.float32)


@inline
def remember(gas: Gas, first: int, keys: Vector) -> None:
    store(gas.keys, first, keys)


@kernel
def train_gas(training: Training, gas: Gas) -> None:
    train_epochs(training, gas, choose_expecting, resize, _gather, pull, remember)
