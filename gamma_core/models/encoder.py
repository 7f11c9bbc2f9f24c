"""Running a fitted model over a signal, whole or in consecutive chunks."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gamma_core.inputs import Floats, Integers, Series, check_finite
from gamma_core.kernels.infer.encoding import Encoding, encode
from gamma_core.kernels.infer.screening import IN_DOUBT, make_screen, screen_winners
from gamma_core.kernels.table import from_table
from gamma_core.models.conditioning import Conditioned, Conditioner
from gamma_core.models.space import codebook

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel

_WORTH_SCREENING = 10_000  # rows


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
        encode(self._book, *series, self._carried, self._seen, found)
        return found

    def _screen(self, x: Floats) -> Encoding:
        """The same winners sooner: float32 settles most rows, and the exact search the rest."""
        book, winners = self._book, np.empty(len(x), np.int64)
        screen = make_screen(from_table(book.table, book.n_units), book.origin, book.scale)
        screen_winners(screen, x, winners)
        doubtful = np.flatnonzero(winners == IN_DOUBT)
        check_finite(x, doubtful)
        found = self._search(Series(x[doubtful], np.array([0, len(doubtful)])), ())
        winners[doubtful] = found.winners
        return found._replace(winners=winners)
