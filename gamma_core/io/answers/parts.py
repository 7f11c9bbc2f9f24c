"""What a saved model can answer with. It may be an exported one, a lone net or a lone task."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class Parts(NamedTuple):
    net: Any
    forecaster: Any
    detector: Any
    regimes: Any
    temporal: bool
    usual: np.ndarray  # a value of each channel that can stand in for a missing one

    @classmethod
    def of(cls, model: Any) -> Self:
        def part(name: str, sign: str) -> Any:
            return vars(model).get(name, model if hasattr(model, sign) else None)

        return cls(
            part("net_", "prototypes_"),
            part("forecaster_", "free_run"),
            part("detector_", "explain"),
            part("regimes_", "segments"),
            getattr(model, "metadata_", {}).get("dataset", {}).get("temporal", True),
            getattr(model, "mean_", np.zeros(1)),
        )

    def rows_ahead(self, steps: int) -> np.ndarray:
        """A net's steps are its blocks of rows."""
        return np.arange(1, steps + 1) * (1 if self.forecaster else self.net.downsample)

    def targets(self, columns: Sequence[str]) -> list[str]:
        return [columns[at] for at in getattr(self.forecaster, "targets_", range(len(columns)))]
