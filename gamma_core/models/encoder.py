"""Running a fitted model over a signal, whole or in consecutive chunks."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers, Series, check_finite
from gamma_core.kernels.context import make_memory
from gamma_core.kernels.infer.encoding import Codebook, Encoding, encode
from gamma_core.kernels.infer.screening import IN_DOUBT, make_screen, screen_winners
from gamma_core.kernels.table import from_table
from gamma_core.models.conditioning import Conditioned, Conditioner
from gamma_core.models.space import codebook
from gamma_core.threads import share_out, thread_count

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

_WORTH_SCREENING = 10_000  # rows
_WORTH_TWO_PASSES = 100_000_000  # rows × units × components
_TAPS_AT_ONCE = 1_000_000


class EncodedSignal(NamedTuple):
    signal: Conditioned
    found: Encoding


class Encoder:
    """Each call continues the last one. Several sequences are for a first and only call."""

    def __init__(self, model: "GammaModel") -> None:
        self._conditioner = Conditioner(model.downsample, model.detrend, model.n_features_in_)
        self._book = codebook(model)
        self._carried = np.empty((model.downsample, len(self._book.start)))
        self._static, self._seen = model.order == 0, 0
        self._n_jobs = model.n_jobs

    def run(self, raw: Series, *wanted: str) -> EncodedSignal:
        """Find the winners, and the other fields of `Encoding` that are `wanted`."""
        signal = self._conditioner.apply(raw, self._seen)
        if self._screens(raw) and not wanted:
            found = self._screen(signal.series.values)
        else:
            found = self._search(signal.series, wanted)
        self._seen += len(raw.values)
        return EncodedSignal(signal, found)

    def winners(self, unscanned: Series) -> Integers:
        """For values that may not be finite: the screen finds those on its way, sparing a pass."""
        if self._conditioner.filters or not self._screens(unscanned):
            check_finite(unscanned.values)
        return self.run(unscanned).found.winners

    def _screens(self, raw: Series) -> bool:
        return self._static and len(raw.values) >= _WORTH_SCREENING

    def _search(self, series: Series, wanted: tuple[str, ...]) -> Encoding:
        rows = {name: len(series.values) * (name in wanted) for name in Encoding._fields}
        found = Encoding(
            np.empty(len(series.values), np.int64),
            np.empty(rows["runners_up"], np.int64),
            np.empty(rows["distances"]),
            np.empty((rows["queries"], len(self._book.start))),
        )
        book, work = self._book, len(series.values) * self._book.table.size
        if self._static:
            self._match(book, series.values, found)
        elif not book.feeds_back and work > _WORTH_TWO_PASSES and thread_count(self._n_jobs) > 1:
            self._filter_then_match(series, found)
        else:
            encode(book, *series, self._carried, self._seen, found)
        return found

    def _match(self, book: Codebook, rows: Floats, found: Encoding) -> None:
        """Rows without memory are independent, so threads can share them."""

        def match(first: int, end: int) -> None:
            part = found.rows(first, end)
            carried = np.empty((1, rows.shape[1]))
            encode(book, rows[first:end], np.array([0, end - first]), carried, 0, part)

        share_out(match, len(rows), len(rows) * book.table.size, self._n_jobs)

    def _filter_then_match(self, series: Series, found: Encoding) -> None:
        """A filter's taps need no winners. They are found a stretch at a time, to bound memory."""
        components = len(self._book.start)
        plain = make_memory(np.ones(1), [0.0], components, np.float64)
        static = self._book._replace(
            origin=np.zeros(components), scale=np.ones(components), memory=plain
        )
        only_filter = self._book._replace(n_units=0, metric=np.empty((0, 0)))
        stretch, seen = max(1_000, _TAPS_AT_ONCE // components), series.positions()
        seen[: series.starts[1]] += self._seen
        for first in range(0, len(series.values), stretch):
            rows = series.values[first : first + stretch]
            starts = np.unique((series.starts - first).clip(0, len(rows)))
            part = found.rows(first, first + stretch)
            taps = part.queries if len(part.queries) else np.empty((len(rows), components))
            encode(
                only_filter, rows, starts, self._carried, seen[first], part._replace(queries=taps)
            )
            self._match(static, taps, part._replace(queries=taps[:0]))

    def _screen(self, x: Floats) -> Encoding:
        """The same winners sooner: float32 settles most rows, and the exact search the rest."""
        book, winners = self._book, np.empty(len(x), np.int64)
        units = from_table(book.table, book.n_units)

        def screen(first: int, end: int) -> None:
            own = make_screen(units, book.origin, book.scale)
            screen_winners(own, x[first:end], winners[first:end])

        share_out(screen, len(x), len(x) * units.size // 8, self._n_jobs)
        doubtful = np.flatnonzero(winners == IN_DOUBT)
        check_finite(x, doubtful)
        found = self._search(Series(x[doubtful], np.array([0, len(doubtful)])), ())
        winners[doubtful] = found.winners
        return found._replace(winners=winners)
