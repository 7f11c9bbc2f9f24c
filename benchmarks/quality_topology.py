"""How well the growing nets find clusters: the tables of docs/topology.md.

python -m benchmarks.quality_topology [--data DIR] [removal] [suite] [shapes] [landsat]

DIR holds hepta.arff, chainlink.arff, sat.trn and clusters/suite.npz. That has the keys `name|x` and
`name|labels`, (labelling, row), for sets of Gagolewski's suite.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.io import arff
from scipy.spatial import KDTree
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.labelled import Table, print_table, read_cases, score_table
from benchmarks.shapes import SHAPES, Labelled
from gamma_core import GrowingCellStructures
from gamma_core.datasets.clouds import gaussian_clouds

FIRST_SEED = 1000


def phi_0(model: GrowingCellStructures, x: np.ndarray) -> float:
    return float(model.topographic_function(x).sel(k=0))


def summary(values: np.ndarray, digits: int = 2) -> str:
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(
        digits, np.median(values), min(values), max(values)
    )


def removal(_: Path | None) -> Table:
    yield "Spacing", "ARI ≥ 0.98", "Units", "Φ(0)", "Φ(0), no removal", "Under half"
    for separation in (10, 8, 6.5, 6):
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + 20):
            x, labels = gaussian_clouds(separation=separation, seed=seed)
            net = GrowingCellStructures(200, removal=0.0006, min_meshes=11, random_state=seed).fit(
                x
            )
            plain = GrowingCellStructures(100, random_state=seed).fit(x)
            score = adjusted_rand_score(labels, net.predict_cluster(x))
            runs.append((score, len(net.prototypes_), phi_0(net, x), phi_0(plain, x)))
        scores, units, after, before = np.transpose(runs)
        found, halved = (f"{sum(passed)} of 20" for passed in (scores >= 0.98, after < before / 2))
        yield f"{separation}σ", found, summary(units, 0), summary(after), summary(before), halved


def hdbscan(x: np.ndarray, least: int) -> np.ndarray:
    """Its clusters, with noise given to the nearest, so that it too labels every row."""
    labels = HDBSCAN(min_cluster_size=least, copy=True).fit_predict(x)
    known = labels >= 0
    return labels[known][KDTree(x[known]).query(x)[1]] if known.any() else labels


def by_topology(x: np.ndarray, seed: int = 0, count: int | None = None) -> np.ndarray:
    net = GrowingCellStructures(stop="topology", n_clusters=count, random_state=seed)
    return net.fit(x).predict_cluster(x)


def suite_scores(x: np.ndarray, labels: np.ndarray) -> list[float]:
    """Each method's ARI against the nearest reference labelling, in which 0 is noise."""
    untold, peer = by_topology(x), hdbscan(x, 15)
    scores = []
    for y in labels:
        count = int(y.max())
        told = by_topology(x, count=count), KMeans(count, n_init=10, random_state=0).fit_predict(x)
        scores.append([adjusted_rand_score(y[y > 0], f[y > 0]) for f in (untold, peer, *told)])
    return np.max(scores, axis=0).tolist()


def suite(data: Path | None) -> Table:
    yield "Data", "This net", "HDBSCAN, 15", "This net, told", "k-means, told"
    if data:
        yield from score_table(suite_scores, read_cases(data / "clusters" / "suite.npz"))


def shapes(data: Path | None) -> Table:
    def fcps(name: str) -> Callable[[np.random.Generator], Labelled]:
        table = arff.loadarff(data / f"{name.lower()}.arff")[0]
        *columns, labels = (table[column] for column in table.dtype.names)
        return lambda _: (np.column_stack(columns), np.unique(labels, return_inverse=True)[1])

    def clouds(separation: int) -> Callable[[np.random.Generator], Labelled]:
        return lambda rng: gaussian_clouds(separation=separation, seed=int(rng.integers(2**31)))

    yield "Data", "Rows × columns", "Clusters", "Found, of 10 seeds"
    public = {name: fcps(name) for name in ("Hepta", "Chainlink") if data}
    for name, draw in (public | {f"Clouds, {n}σ": clouds(n) for n in (8, 6)} | SHAPES).items():
        found = 0
        for seed in range(FIRST_SEED, FIRST_SEED + 10):
            x, labels = draw(np.random.default_rng(seed))
            found += adjusted_rand_score(labels, by_topology(x, seed)) >= 0.95
        yield name, f"{len(x):,} × {x.shape[1]}", labels.max() + 1, found


def landsat(data: Path | None) -> Table:
    yield "Method", "Units", "Clusters", "Φ(0)", "ARI"
    if not data:
        return
    table = np.loadtxt(data / "sat.trn")
    x, labels = table[:, 16:20], table[:, -1]
    for params in (
        {"n_units": 200},
        {"n_units": 200, "removal": 0.0006, "min_meshes": 6},
        {"stop": "topology"},
        {"n_clusters": 6},
    ):
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + 10):
            net = GrowingCellStructures(**params, random_state=seed).fit(x)
            score = adjusted_rand_score(labels, net.predict_cluster(x))
            runs.append((len(net.prototypes_), net.n_meshes_, phi_0(net, x), score))
        name = ", ".join(f"{key}={value!r}" for key, value in params.items())
        yield f"`{name}`", *map(summary, np.transpose(runs), (0, 0, 2, 2))
    for least in (5, 15):
        found = hdbscan(x, least)
        score = adjusted_rand_score(labels, found)
        yield f"HDBSCAN, {least}", "", len(set(found)), "", f"{score:.2f}"


def main() -> None:
    studies = {study.__name__: study for study in (removal, suite, shapes, landsat)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(studies))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # the tables show what was not reached
    for name in arguments.studies:
        print_table(studies[name](arguments.data))


if __name__ == "__main__":
    main()
