"""An exact drawing of any triangulation on an integer grid (de Fraysseix, Pach and Pollack)."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gamma_core.arrays import Integers
from gamma_core.models.growing.mesh import sides


def grid_drawing(triangles: Integers, left: int, right: int, top: int) -> Integers:
    """Places with no crossings, for anticlockwise `triangles` that fill (left, right, top).

    Corners are added bottom up, each after pushing apart the contour that it rests on. An x is
    kept relative to an anchor, so that a push moves all that hangs from it (Chrobak and Payne).
    """
    size = int(triangles.max()) + 1
    dx, y, anchor = [0] * size, [0] * size, [left] * size
    for corner, (first, *rest) in reversed(list(_shell(triangles, left, right, top))):
        last = rest[-1]
        dx[rest[0]] += 1
        dx[last] += 1
        span = sum(dx[other] for other in rest)
        dx[corner], y[corner] = (span + y[last] - y[first]) // 2, (span + y[last] + y[first]) // 2
        dx[rest[0]] -= dx[corner]
        dx[last] = span - dx[corner]
        anchor[corner], anchor[rest[0]], anchor[last] = first, corner, corner
    x, anchors = np.array(dx), np.array(anchor)
    for _ in range(size.bit_length()):
        x, anchors = x + x[anchors], anchors[anchors]
    return np.column_stack([x, y])


def _shell(triangles: Integers, left: int, right: int, top: int) -> Iterator[tuple[int, list[int]]]:
    """Peel corners off the upper contour, each with its neighbours below from left to right."""
    turn: dict[int, dict[int, int]] = defaultdict(dict)
    for (corner, start), end in zip(
        sides(triangles).tolist(), np.roll(triangles, 1, axis=1).ravel().tolist(), strict=True
    ):
        turn[corner][start] = end
    # A corner on the contour can go when it touches just two others there.
    touches, before, waiting = {left: 2, right: 2, top: 2}, {top: left, right: top}, [top]
    while waiting:
        corner = waiting.pop()
        if touches.get(corner) != 2 or corner in (left, right):
            continue
        del touches[corner]
        below = [before[corner], turn[corner][before[corner]]]
        while below[-1] not in touches:
            below.append(turn[corner][below[-1]])
        touches[below[0]] -= 1
        touches[below[-1]] -= 1
        for bared in below[1:-1]:
            touched = [other for other in turn[bared] if other in touches]
            touches[bared] = len(touched)
            for other in touched:
                touches[other] += 1
        before |= {later: earlier for earlier, later in pairwise(below)}
        waiting += below
        yield corner, below
