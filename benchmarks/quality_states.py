"""Recall and forecast error of each kind of context, with 100 units of neural gas.

    python -m benchmarks.quality_states --data DIR

DIR holds santafe_laser.npy and monthly-sunspots.csv. Order and β are chosen on validation data;
the figures are test errors over the training part's standard deviation, averaged over replicates.
"""

import argparse
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from gamma_core import SOM, NeuralGas, metrics
from gamma_core.arrays import Floats
from gamma_core.datasets.building import build
from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.datasets.spec import DatasetSpec

REPLICATES = 5
GRID = list(product((1, 2, 3, 4, 6, 9), np.arange(1, 10) / 10))


class LagMeans:
    """k-means on the last 31 samples."""

    def __init__(self, seed: int) -> None:
        self.means = KMeans(100, n_init=3, random_state=seed)

    def _lags(self, x: Floats) -> Floats:
        return np.lib.stride_tricks.sliding_window_view(np.pad(x[:, 0], (30, 0), "edge"), 31)

    def fit(self, x: Floats) -> "LagMeans":
        self.means.fit(self._lags(x))
        return self

    def predict(self, x: Floats) -> NDArray[np.int64]:
        return self.means.predict(self._lags(x))


def errors(dataset: Dataset, make: Callable[[int], NeuralGas | SOM | LagMeans]) -> Floats:
    """(recall or forecast, validation or test), averaged over replicates."""
    found = []
    for replicate in range(REPLICATES):
        train, *held_out = (dataset.part(split, replicate).values for split in SPLITS)
        model = make(replicate).fit(train)
        learned = train, model.predict(train)
        found.append(
            [
                [
                    float(measure(*learned, x, model.predict(x)).mean()) / train.std()
                    for x in held_out
                ]
                for measure in (metrics.recall_error, metrics.forecast_error)
            ]
        )
    return np.mean(found, axis=0)


def study(dataset: Dataset) -> dict[str, Floats]:
    """Each model's test (recall, forecast) errors, tuned separately for the two."""

    def gas(order: int, beta: float, context: str) -> Floats:
        return errors(
            dataset, lambda seed: NeuralGas(100, order, beta, context=context, random_state=seed)
        )

    families = {
        "γ-SOM (6, 0.1)": [errors(dataset, lambda seed: SOM(100, 6, 0.1, random_state=seed))],
        **{
            f"NG, {context}": [gas(order, beta, context) for order, beta in GRID]
            for context in ("winner", "signal", "forecast")
        },
        "NG, delay line, K ≤ 9": [gas(order, 0, "delay") for order in range(1, 10)],
        "NG, delay line, 31 lags": [gas(30, 0, "delay")],
        "k-means, 31 lags": [errors(dataset, LagMeans)],
    }
    return {
        name: np.array([min(tuple(cell[measure]) for cell in cells)[1] for measure in (0, 1)])
        for name, cells in families.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    specs = {
        "Mackey-Glass": DatasetSpec(generator="mackey_glass", length=1000),
        "Rössler": DatasetSpec(generator="rossler", length=1000),
        "Laser": DatasetSpec(path=data / "santafe_laser.npy"),
        "Sunspots": DatasetSpec(path=data / "monthly-sunspots.csv"),
    }
    results = {name: study(build(spec, REPLICATES)) for name, spec in specs.items()}
    for index, measure in enumerate(("Recall error", "Forecast error")):
        table = pd.DataFrame(results).map(lambda pair, index=index: pair[index])
        print(measure, table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
