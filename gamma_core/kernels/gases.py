"""The neighbourhoods of a bundle of neural gases."""

import numpy as np

from gamma_core.kernels.access import address, element, load, store
from gamma_core.kernels.emitter import TILE
from gamma_core.kernels.gas import Gas, are_few, gas_of, pull, remember, resize
from gamma_core.kernels.hints import keep_rolled
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.lane_ranking import RUN_LANES, plan_merges, rank_lanes
from gamma_core.kernels.moving import Update, move_tile
from gamma_core.kernels.net import Net
from gamma_core.kernels.simd import splat
from gamma_core.kernels.training import Course, choose_each, lanes_named, train_epochs


def make_gases(n_units: int) -> Gas:
    return gas_of(n_units * TILE + RUN_LANES, plan_merges(n_units))


@inline
def _gather(gas: Gas, net: Net, update: Update, reach: int) -> tuple[int, int]:
    if reach == 1:
        move_tile(net.table, update, update.winner, splat(np.float32(1), TILE))
        return 0, 0
    rank_lanes(address(gas.keys, 0), net.lanes, gas.ranker, reach)
    for place in range(reach):
        keep_rolled()
        lanes = lanes_named(net, load(gas.keys, place * TILE, TILE))
        pulls = splat(element(net.falloff, place), TILE)
        if are_few(net, reach):
            move_tile(net.table, update, lanes, pulls)
        else:
            store(gas.pulls, lanes, pulls)
    return 0, 0 if are_few(net, reach) else net.lanes


@kernel
def train_gases(course: Course, gas: Gas) -> None:
    train_epochs(course, gas, choose_each, resize, _gather, pull, remember)
