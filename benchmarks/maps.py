"""The default SOM beside fastersom's, on every core, and the paper's rule of one unit in ten rows.

    python -m benchmarks.maps [--data DIR]

DIR holds sat.trn, the Statlog Landsat table. The comparison needs `pip install fastersom`.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import Row, peer, seconds, show
from gamma_core import SOM, NeuralGas, datasets

JUDGED_ROWS = 20_000


def clusters(rows: int, columns: int) -> np.ndarray:
    """Twenty clusters, each spread in four directions of its own, and noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.3, (rows, columns))
    for n in range(20):
        inside = rng.normal(size=(len(x[n::20]), 4)) @ rng.normal(0, 0.5, (4, columns))
        x[n::20] += rng.normal(0, 2, columns) + inside
    return x.astype(np.float32)


def tables(data: Path | None) -> Iterator[tuple[str, np.ndarray, int]]:
    yield "Digits", load_digits().data.astype(np.float32), 30
    if data:
        yield "Landsat", np.loadtxt(data / "sat.trn", np.float32)[:, :36], 15
    for rows, columns, side in ((200_000, 32, 30), (1_000_000, 8, 20), (20_000, 784, 50)):
        yield "Clusters", clusters(rows, columns), side


def judged(fit: Callable[[], np.ndarray], x: np.ndarray, side: int) -> tuple[float, float, float]:
    """The least of three times, the mean distance to the winner, and the share of folds."""
    times = []
    for _ in range(3):
        begin, units = time.perf_counter(), fit()
        times.append(time.perf_counter() - begin)
    distances, best = NearestNeighbors(n_neighbors=2).fit(units).kneighbors(x[:JUDGED_ROWS])
    row, column = np.divmod(best, side)
    folded = np.maximum(np.ptp(row, axis=1), np.ptp(column, axis=1)) > 1
    return min(times), distances[:, 0].mean(), folded.mean()


def our_units(x: np.ndarray, side: int, n_jobs: int | None = None) -> np.ndarray:
    model = SOM(shape=(side, side), standardize=False, random_state=0, n_jobs=n_jobs)
    return model.fit(x).prototypes_[:, 0]


def their_units(x: np.ndarray, side: int) -> np.ndarray:
    import fastersom

    return np.asarray(fastersom.SOM(side, side, random_state=0, device="cpu").fit(x).weights_)


def rows(data: Path | None) -> Iterator[Row]:
    for name, x, side in tables(data):
        work = f"{name}, {len(x):,} × {x.shape[1]}, on {side} × {side} units"
        spent, error, folds = judged(partial(our_units, x, side), x, side)
        alone = seconds(partial(our_units, x, side, 1))
        yield Row(work, "one thread", f"{spent:.3f} s, {alone / spent:.1f}×")
        if peer("fastersom"):
            theirs = judged(partial(their_units, x, side), x, side)
            quality = f"error {error / theirs[1]:.3f}×, folds {folds:.1%} against {theirs[2]:.1%}"
            yield Row(work, "fastersom", f"{theirs[0] / spent:.1f}×, {quality}")
    x = datasets.mackey_glass(40_000)
    for model in (SOM(shape=(63, 63)), NeuralGas(4000)):
        model.set_params(order=6, beta=0.1, random_state=0).fit(x[:10])
        work = f"γ-{type(model).__name__}, order 6, one unit in ten of 40,000 rows"
        yield Row(work, "", f"{seconds(partial(model.fit, x), 1):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    show(rows(parser.parse_args().data))
