"""Inference: each row's taps and best units, in float64 and with exact comparisons."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.context import Memory, build_query
from gamma_core.kernels.distance import nearest, runner_up
from gamma_core.kernels.jit import kernel
from gamma_core.kernels.linear import project
from gamma_core.kernels.simd.access import address
from gamma_core.kernels.simd.emitter import TILE
from gamma_core.kernels.table import read_unit

Floats = NDArray[np.float64]


class Codebook(NamedTuple):
    """A fitted model as inference needs it. With no units, it only filters."""

    origin: Floats  # subtracted from each channel …
    scale: Floats  # … which is then divided by this
    memory: Memory
    start: Floats  # the taps before a sequence's first row
    feeds_back: bool  # context comes from the winner, not from the signal
    metric: Floats  # maps taps to the space of the table; empty for the identity
    table: Floats
    n_units: int


class Encoding(NamedTuple):
    """What `encode` fills in. Arrays without rows are not computed."""

    winners: NDArray[np.int64]
    runners_up: NDArray[np.int64]
    distances: Floats
    queries: Floats

    def rows(self, first: int, end: int) -> "Encoding":
        return Encoding(*(array[first:end] for array in self))  # type: ignore[arg-type]


@kernel
def encode(
    book: Codebook, x: Floats, starts: NDArray[np.int64], carried: Floats, seen: int, out: Encoding
) -> None:
    """Encode the sequences `x[starts[i]:starts[i + 1]]`, the first of which had `seen` rows before.

    `carried` has one row of previous taps per phase: with p phases, row n continues row n − p.
    """
    channels, (phases, components) = x.shape[1], carried.shape
    sample, query = np.empty(channels), np.empty(components)
    features, distances = np.empty(book.metric.shape[1]), np.empty(len(book.table) * TILE)
    point = address(features if len(book.metric) else query, 0)
    for sequence in range(len(starts) - 1):
        phase = seen % phases
        for n in range(starts[sequence], starts[sequence + 1]):
            row, previous = address(x, n * channels), address(carried, phase * components)
            for c in range(channels):
                sample[c] = (row[c] - book.origin[c]) / book.scale[c]
            before = previous if seen >= phases else address(book.start, 0)
            build_query(book.memory, (sample, 0), before, address(query, 0))
            if len(book.metric):
                project(address(query, 0), book.metric, point)
            if book.n_units:
                winner, distance = nearest(book.table, book.n_units, point, address(distances, 0))
                out.winners[n] = winner
                if len(out.distances):
                    out.distances[n] = distance
                if len(out.runners_up):
                    out.runners_up[n] = runner_up(address(distances, 0), book.n_units, winner)
                if book.feeds_back:
                    read_unit(book.table, winner, previous)
            if components > channels and not book.feeds_back:
                for c in range(components):
                    previous[c] = query[c]
            if len(out.queries):
                for c in range(components):
                    out.queries[n, c] = query[c]
            seen += 1
            phase = phase + 1 if phase + 1 < phases else 0
        seen = 0
