"""The one training loop of the SOM and the neural gas, which differ only in their neighbourhood.

A single pass over the units applies step n's update and measures step n + 1's distances. That
needs step n + 1's context first, so the winner alone is also updated ahead, on the side.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.hints import expect, keep_rolled
from gamma_core.kernels.jit import inline
from gamma_core.kernels.lessons import Lessons, shuffle
from gamma_core.kernels.memory import Memory, build_query, build_query_from
from gamma_core.kernels.schedule import Stage, anneal, fill_falloff
from gamma_core.kernels.search import (
    NO_KEY,
    add_squared_gap,
    index_mask_for,
    key_unit,
    make_keys,
    panel_distances,
)
from gamma_core.kernels.simd import (
    Pointer,
    Vector,
    address,
    lane_numbers,
    least,
    load,
    minimum,
    splat,
    store,
    where,
)
from gamma_core.kernels.table import PANEL, moved, panel_of, to_table, unit_of

_TILE = 16


class Net(NamedTuple):
    table: NDArray[np.float32]
    n_units: int
    index_mask: np.uint32
    falloff: NDArray[np.float32]  # h at each grid distance or rank
    taps: NDArray[np.float32]  # room for two queries, then the zero taps that start a sequence


class Update(NamedTuple):
    """What the current step moves units towards, and how fast."""

    query: Pointer
    channels: int
    weight_rate: np.float32
    context_rate: np.float32


def make_net(units: NDArray[np.float32]) -> Net:
    falloff, taps = np.zeros(len(units), np.float32), np.zeros(3 * units.shape[1], np.float32)
    return Net(to_table(units, np.float32), len(units), index_mask_for(len(units)), falloff, taps)


@inline
def train_epochs(
    net: Net,
    memory: Memory,
    lessons: Lessons,
    stage: Stage,
    epochs: tuple[int, int],
    hood: Any,
    resize: Callable[..., None],
    remember: Callable[..., None],
    gather: Callable[..., tuple[int, int]],
    pull: Callable[..., Vector],
) -> None:
    """Run a range of a stage's epochs. The neighbourhood `hood` comes with four functions.

    `resize` hears of a new falloff, and `remember` of each panel's keys. `gather` moves the
    winner's neighbours itself or returns the range of panels to move, for which `pull` gives h.
    """
    table, length, components = net.table, len(lessons.samples), net.table.shape[1]
    query, following = address(net.taps, 0), address(net.taps, components)
    start = address(net.taps, 2 * components)
    visits, last_winners = address(lessons.visits, 0), address(lessons.winners, 0)
    reach, weight_rate, context_rate = 0, np.float32(0), np.float32(0)
    held_until = 0
    for epoch in range(epochs[0], epochs[1]):
        if components == memory.channels:  # without context, the order of samples is free
            shuffle(lessons)
        winner = 0
        for n in range(-1, length):  # step −1 only finds the first winner
            step = epoch * length + n
            if step >= held_until:
                held_until = step - step % stage.hold + stage.hold
                progress = (held_until - (stage.hold + 1) / 2) / stage.steps
                weight_rate = np.float32(anneal(stage.weight_rate, progress))
                context_rate = np.float32(anneal(stage.context_rate, progress))
                reach = fill_falloff(net.falloff, anneal(stage.width, progress))
                resize(hood, net, reach)
            update = Update(query, memory.channels, weight_rate, context_rate)

            row = visits[min(n + 1, length - 1)]
            sample = address(lessons.samples, row * memory.channels)
            if n < 0 or address(lessons.opens, row)[0]:
                build_query(memory, sample, start, following)
            else:
                ahead = unit_of(table, winner), update
                build_query_from(memory, sample, ahead, _after_update, following)

            first, last = 0, 0
            if n >= 0 and reach == 1:
                nudge(net, update, winner, np.float32(1))
            elif n >= 0:
                first, last = gather(hood, net, update, winner, reach)

            best = splat(NO_KEY, PANEL)
            units = lane_numbers(best)
            for panel in range(len(table)):
                if first <= panel < last:
                    distance = _move_panel(
                        table, panel, update, pull(hood, winner, panel), following
                    )
                else:
                    distance = panel_distances(table, panel, following)
                keys = make_keys(distance, units, net.index_mask)
                remember(hood, panel, keys)
                best, units = minimum(keys, best), units + PANEL
            winner = expect(key_unit(least(best), net.index_mask), last_winners[row])
            last_winners[row] = winner
            query, following = following, query


@inline
def nudge(net: Net, update: Update, unit: int, pull: np.float32) -> None:
    """Move one unit, for steps that move too few to be worth a pass over the panels."""
    # A whole vector is written, since reading one back after a scalar write stalls the CPU.
    values, pulls = unit_of(net.table, unit & -_TILE), splat(pull, _TILE)
    pulls = where(lane_numbers(splat(np.int32(0), _TILE)) == unit & (_TILE - 1), pulls, 0)
    step, begin = pulls * update.weight_rate, 0
    for end in (update.channels, net.table.shape[1]):
        for c in range(begin, end):
            keep_rolled()
            store(values, c * PANEL, moved(load(values, c * PANEL, _TILE), update.query[c], step))
        step, begin = pulls * update.context_rate, end


@inline
def _after_update(ahead: tuple[Pointer, Update], component: int, is_weight: bool) -> float:
    winner, update = ahead
    rate = update.weight_rate if is_weight else update.context_rate
    return moved(winner[component * PANEL], update.query[component], rate)


@inline
def _move_panel(
    table: NDArray[np.float32], panel: int, update: Update, pull: Vector, following: Pointer
) -> Vector:
    """Move a panel's units, and return their distances to the following query."""
    values = panel_of(table, panel)
    distance = splat(np.float32(0), PANEL)
    step, begin = pull * update.weight_rate, 0
    for end in (update.channels, table.shape[1]):
        for c in range(begin, end):
            keep_rolled()
            value = moved(load(values, c * PANEL, PANEL), update.query[c], step)
            store(values, c * PANEL, value)
            distance = add_squared_gap(distance, following[c], value)
        step, begin = pull * update.context_rate, end
    return distance
