"""The time to find regimes and clusters, and beside ClaSP's on TSSB series.

    python -m benchmarks.regimes [--data DIR --claspy PYTHON]

PYTHON is an interpreter that has claspy, whose pins clash with ours. DIR holds regimes/tssb.npz.
"""

import argparse
import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, seconds, show
from gamma_core import GrowingCellStructures, RegimeFinder
from gamma_core.datasets.clouds import gaussian_clouds

# Prints the seconds from the import to the first answer, then those for every fourth series.
_ON_TSSB = """
import sys, time, numpy as np
archive = np.load(sys.argv[1])
series = [archive[key].astype(float) for key in archive if key.endswith("|x")][::4]
begin = time.perf_counter()
{setup}
segment(series[0])
warm = time.perf_counter()
for x in series:
    segment(x)
print(warm - begin, time.perf_counter() - warm)
"""
_OURS = "import gamma_core\nsegment = gamma_core.RegimeFinder(random_state=0).fit_predict"
_CLASP = """from claspy.segmentation import BinaryClaSPSegmentation
segment = lambda x: BinaryClaSPSegmentation().fit_predict(x)"""


def beside_clasp(archive: Path, python: str) -> Iterator[Row]:
    def timed(python: str, setup: str) -> Iterator[float]:
        command = [python, "-c", _ON_TSSB.format(setup=setup), str(archive)]
        return map(float, subprocess.check_output(command).split())

    works = "Import and first series", "Every fourth TSSB series, warm"
    for work, ours, theirs in zip(
        works, timed(sys.executable, _OURS), timed(python, _CLASP), strict=True
    ):
        yield Row(work, f"claspy, {theirs:.1f} s", f"{ours:.2f} s, {theirs / ours:.0f}× faster")


def regimes(rows: int) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    x = np.sin(np.cumsum(0.1 + 0.2 * (np.arange(rows) // 5000 % 3))) + rng.normal(0, 0.2, rows)
    return partial(RegimeFinder(random_state=0).fit_predict, x)


def clusters(rows: int) -> Callable[[], object]:
    x = gaussian_clouds(10, rows // 10, 8)[0]
    return lambda: GrowingCellStructures(stop="topology", random_state=0).fit(x).predict_cluster(x)


def by_size() -> Iterator[Row]:
    for job in (regimes, clusters):
        job(1000)()
        for rows in (100_000, 1_000_000):
            work = job(rows)
            time = seconds(work, 1)
            tracemalloc.start()
            work()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield Row(f"{job.__name__}, {rows:,} rows", "", f"{time:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--claspy", metavar="PYTHON")
    given = parser.parse_args()
    if given.claspy and not given.data:
        parser.error("--claspy needs --data")
    show(beside_clasp(given.data / "regimes/tssb.npz", given.claspy) if given.claspy else by_size())
