"""Running a fitted model over a signal, whole or in consecutive chunks."""

from typing import Any, NamedTuple

import numpy as np

from gamma_core.kernels.encoding import Encoding, encode
from gamma_core.models.conditioning import Conditioned, Conditioner
from gamma_core.models.contexts import codebook
from gamma_core.models.inputs import Series


class Encoded(NamedTuple):
    signal: Conditioned
    found: Encoding


class Encoder:
    """Each call continues the last one. Several sequences are for a first and only call."""

    def __init__(self, model: Any) -> None:
        self._conditioner = Conditioner(model.downsample, model.detrend, model.n_features_in_)
        self._book = codebook(model)
        self._carried = np.empty((model.downsample, len(self._book.start)))
        self._seen = 0

    def run(self, raw: Series, *wanted: str) -> Encoded:
        """Find the winners, and the other fields of `Encoding` that are `wanted`."""
        signal = self._conditioner.apply(raw, self._seen)
        rows = {name: len(raw.values) * (name in wanted) for name in Encoding._fields}
        found = Encoding(
            np.empty(len(raw.values), np.int64),
            np.empty(rows["runners_up"], np.int64),
            np.empty(rows["distances"]),
            np.empty((rows["queries"], len(self._book.start))),
        )
        encode(self._book, *signal.series, self._carried, self._seen, found)
        self._seen += len(raw.values)
        return Encoded(signal, found)
