"""Cutting cells into batches: large enough to hide Dask's overhead, small enough to lose."""

from collections import deque
from collections.abc import Sequence

_SECONDS = 2.0
_FIRST_SECONDS = 0.2  # until a batch has shown how good the estimates are
_LEAST_SECONDS = 0.1
_SECONDS_PER_WORKER = 0.02  # one driver serves all workers, so many workers need longer batches
_MOST_CELLS = 500  # each is run alone if its batch fails


class Batches:
    """Hands out cells by index, longest first, in batches that shrink so that all end together."""

    def __init__(self, costs: Sequence[float]) -> None:
        self._costs = costs
        self._waiting = deque(sorted(range(len(costs)), key=lambda cell: -costs[cell]))
        self._alone: deque[int] = deque()
        self._cost_left = float(sum(costs))
        self._recent_cost = self._recent_seconds = 0.0

    def __len__(self) -> int:
        return len(self._waiting) + len(self._alone)

    def take(self, workers: int) -> list[int]:
        """The next batch, for one of `workers` workers."""
        if self._alone:
            return [self._alone.popleft()]
        if self._recent_cost and self._recent_seconds:
            pace = self._recent_seconds / self._recent_cost
            longest = max(_SECONDS, _SECONDS_PER_WORKER * workers)
        else:
            pace, longest = 1.0, _FIRST_SECONDS
        half_share = pace * self._cost_left / (2 * workers)
        budget = min(longest, max(half_share, _LEAST_SECONDS)) / pace
        batch = [self._waiting.popleft()]
        cost = self._costs[batch[0]]
        while self._waiting and len(batch) < _MOST_CELLS:
            if cost + self._costs[self._waiting[0]] > budget:
                break
            batch.append(self._waiting.popleft())
            cost += self._costs[batch[-1]]
        self._cost_left -= cost
        return batch

    def observe(self, batch: list[int], seconds: float) -> None:
        """Correct the estimates by a batch's real time. Old batches fade, and with them warm-up."""
        self._recent_cost = self._recent_cost / 2 + sum(self._costs[cell] for cell in batch)
        self._recent_seconds = self._recent_seconds / 2 + seconds

    def retry_alone(self, batch: list[int]) -> None:
        self._alone.extend(batch)
