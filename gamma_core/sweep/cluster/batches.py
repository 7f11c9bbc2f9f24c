"""Cutting cells into batches: large enough to hide Dask's overhead, small enough to lose."""

from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain

_SECONDS = 2.0
_FIRST_SECONDS = 0.2  # until a batch has shown how good the estimates are
_LEAST_SECONDS = 0.1
_SECONDS_PER_WORKER = 0.02  # one driver serves all workers, so many workers need longer batches
_MOST_CELLS = 500  # each is run alone if its batch fails


class Batches:
    """Hands out cells by index, longest first, in batches that shrink so that all end together."""

    def __init__(
        self,
        costs: Sequence[float],
        together: Sequence[list[int]] = (),
        first: Collection[int] = (),
    ) -> None:
        """Each group in `together` shares a batch. Cells in `first` open a batch each, at once."""
        self._costs = costs
        grouped = set(chain(*together))
        lots = [*together, *([cell] for cell in range(len(costs)) if cell not in grouped)]
        lots.sort(key=self._cost_of, reverse=True)
        self._opening = deque(lot for lot in lots if lot[0] in first)
        self._waiting = deque(lot for lot in lots if lot[0] not in first)
        self._alone: deque[int] = deque()
        self._cost_left = float(sum(costs))
        self._recent_cost = self._recent_seconds = 0.0

    def __bool__(self) -> bool:
        return bool(self._opening or self._waiting or self._alone)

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
        batch = list((self._opening or self._waiting).popleft())
        cost = self._cost_of(batch)
        while self._waiting and len(batch) < _MOST_CELLS:
            more = self._cost_of(self._waiting[0])
            if cost + more > budget:
                break
            batch += self._waiting.popleft()
            cost += more
        self._cost_left -= cost
        return batch

    def observe(self, batch: list[int], seconds: float) -> None:
        """Correct the estimates by a batch's real time. Old batches fade, and with them warm-up."""
        self._recent_cost = self._recent_cost / 2 + self._cost_of(batch)
        self._recent_seconds = self._recent_seconds / 2 + seconds

    def retry_alone(self, batch: list[int]) -> None:
        self._alone.extend(batch)

    def _cost_of(self, cells: list[int]) -> float:
        return sum(self._costs[cell] for cell in cells)
