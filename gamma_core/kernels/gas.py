"""The neural gas's neighbourhood: h = exp(−rank / λ), ranking only the units that h reaches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.lessons import Lessons
from gamma_core.kernels.memory import Memory
from gamma_core.kernels.schedule import Stage
from gamma_core.kernels.search import NO_KEY, key_distance, key_unit
from gamma_core.kernels.simd import (
    Pointer,
    Vector,
    address,
    compress,
    least,
    load,
    mask_bits,
    minimum,
    popcount,
    reinterpret,
    splat,
    store,
)
from gamma_core.kernels.sorting import RUN, sort_keys
from gamma_core.kernels.table import PANEL, aligned
from gamma_core.kernels.training import Net, Update, nudge, train_epochs

_FEW = 56  # repeated minima beat a sort up to this many ranks × (panels + 4)
_UNITS_PER_NUDGE = 24  # a pass over this many units costs as much as moving one alone
_INFINITE_KEY = np.uint32(0x7F800000)


class Gas(NamedTuple):
    keys: NDArray[np.uint32]  # of every unit, for the current step
    ranking: NDArray[np.uint32]  # the best keys in order
    pulls: NDArray[np.float32]  # h of every unit; zero between steps
    margins: NDArray[np.float32]  # how far beyond its own distance each winner last had to look


def make_gas(n_units: int) -> Gas:
    shape = (n_units + PANEL + RUN,)
    keys, ranking = aligned(shape, np.uint32, 0), aligned(shape, np.uint32, 0)
    return Gas(keys, ranking, aligned(shape, np.float32, 0), np.zeros(n_units, np.float32))


@inline
def _resize(gas: Gas, net: Net, reach: int) -> None:
    """Ranks read the falloff as it is."""


@inline
def _remember(gas: Gas, panel: int, keys: Vector) -> None:
    store(gas.keys, panel * PANEL, keys)


@inline
def _gather(gas: Gas, net: Net, update: Update, winner: int, reach: int) -> tuple[int, int]:
    ranking, falloff = address(gas.ranking, 0), address(net.falloff, 0)
    if reach * (len(net.table) + 4) <= _FEW:
        _rank_few(gas, net, winner, reach)
    else:
        _rank_many(gas, net, winner, reach)
    if reach * _UNITS_PER_NUDGE <= net.n_units:
        for rank in range(reach):
            nudge(net, update, key_unit(ranking[rank], net.index_mask), falloff[rank])
        return 0, 0
    pulls = address(gas.pulls, 0)
    for rank in range(reach):
        pulls[key_unit(ranking[rank], net.index_mask)] = falloff[rank]
    return 0, len(net.table)


@inline
def _pull(gas: Gas, winner: int, panel: int) -> Vector:
    pull = load(gas.pulls, panel * PANEL, PANEL)
    store(gas.pulls, panel * PANEL, splat(np.float32(0), PANEL))
    return pull


@inline
def _rank_few(gas: Gas, net: Net, winner: int, reach: int) -> None:
    ranking = address(gas.ranking, 0)
    key = ranking[0] = address(gas.keys, winner)[0]
    for rank in range(1, reach):
        # Keys already ranked wrap around to huge values.
        beyond, gaps = np.uint32(key + 1), splat(NO_KEY, PANEL)
        for panel in range(len(net.table)):
            gaps = minimum(load(gas.keys, panel * PANEL, PANEL) - beyond, gaps)
        key = ranking[rank] = np.uint32(beyond + least(gaps))


@inline
def _rank_many(gas: Gas, net: Net, winner: int, reach: int) -> None:
    """Sort the units within the winner's remembered margin: that saves time and changes no rank."""
    ranking, margin = address(gas.ranking, 0), address(gas.margins, winner)
    nearest = key_distance(address(gas.keys, winner)[0])
    count = _collect(gas, net, nearest + margin[0], ranking)
    if count < reach:
        count = _collect(gas, net, nearest + np.float32(3) * margin[0], ranking)
    if count < reach:
        count = _collect(gas, net, np.float32(np.inf), ranking)
    sort_keys(ranking, count)
    wanted = reach + reach // 4 + 3
    margin[0] = key_distance(ranking[min(wanted, count - 1)]) - nearest
    if count <= wanted:
        margin[0] *= np.float32(1.5)


@inline
def _collect(gas: Gas, net: Net, distance: np.float32, out: Pointer) -> int:
    """Copy out the keys of the units within `distance`, and count them."""
    bound = min(reinterpret(distance, np.uint32), _INFINITE_KEY) | net.index_mask
    count = 0
    for unit in range(0, net.n_units, 16):
        keys = load(gas.keys, unit, 16)
        store(out, count, compress(keys, keys <= bound, 0))
        count += popcount(mask_bits(keys <= bound))
    return count


@kernel
def train_gas(
    net: Net, memory: Memory, lessons: Lessons, stage: Stage, epochs: tuple[int, int], gas: Gas
) -> None:
    train_epochs(net, memory, lessons, stage, epochs, gas, _resize, _remember, _gather, _pull)
