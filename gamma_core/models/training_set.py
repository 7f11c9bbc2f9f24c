"""What a net is trained on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gamma_core.inputs import Integers


class TrainingSet(NamedTuple):
    """A signal, centred and scaled, and the memory with which the units see it."""

    samples: NDArray[np.float32]  # (time, channel)
    starts: Integers
    order: int
    beta: float
    init: NDArray[np.float32] | None  # (unit, tap, channel)
    filtered: bool = False  # the channels are a filter's taps, and fill little of their range

    def draw_units(self, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """Random units from the data's range or, for a filter's taps, from among the samples."""
        if self.filtered:
            rows = rng.choice(len(self.samples), count, replace=count > len(self.samples))
            return self.samples[rows, None]
        low, high = self.samples.min(axis=0), self.samples.max(axis=0)
        varies = low < high  # a constant channel takes no random numbers, and so changes nothing
        shares = np.zeros((count, self.order + 1, len(low)), np.float32)
        shares[..., varies] = rng.random((count, self.order + 1, varies.sum()), np.float32)
        return low + shares * (high - low)
