"""The neighbourhoods of a bundle of neural gases."""

import numpy as np

from gamma_core.kernels.distance import key_unit
from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import address, load
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.simd.hints import keep_rolled
from gamma_core.kernels.simd.vector import reinterpret, splat
from gamma_core.kernels.train.bundle.ranking import RUN_LANES, plan_merges, rank_lanes
from gamma_core.kernels.train.gas import Gas, are_few, gas_of, pull, remember, resize
from gamma_core.kernels.train.loop import Training, choose_each, lanes_named, train_epochs
from gamma_core.kernels.train.net import Net
from gamma_core.kernels.update import Update, move_tile


def make_gases(n_units: int) -> Gas:
    return gas_of(n_units * TILE + RUN_LANES, plan_merges(n_units))


@inline
def _gather(gas: Gas, net: Net, update: Update, reach: int) -> tuple[int, int]:
    if reach == 1:
        move_tile(net.table, update, update.winner, splat(np.float32(1), TILE))
        return 0, 0
    keys, falloff, pulls = address(gas.keys, 0), address(net.falloff, 0), address(gas.pulls, 0)
    rank_lanes(keys, net.lanes, gas.ranker, reach)
    if are_few(net, reach):
        for place in range(reach):
            lanes = lanes_named(net, load(keys, place * TILE, TILE))
            move_tile(net.table, update, lanes, splat(falloff[place], TILE))
        return 0, 0
    for place in range(reach):
        keep_rolled()
        bits = reinterpret(falloff[place], np.uint32)
        for fit in range(TILE):
            pulls[key_unit(keys[place * TILE + fit], net.index_mask) * TILE + fit] = bits
    return 0, net.lanes


@kernel
def train_gases(training: Training, gas: Gas) -> None:
    train_epochs(training, gas, choose_each, resize, _gather, pull, remember)
