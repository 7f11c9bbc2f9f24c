"""RQA beside AccRQA and pyunicorn, and its memory on a long series."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, peer, seconds, show
from gamma_core import datasets, metrics

DELAY, DIMENSION = 4, 6
SPAN = DELAY * (DIMENSION - 1)

# A process of its own. VmHWM starts afresh there, whereas getrusage inherits the parent's peak.
_LONG_RUN = """
import re, sys, time
from pathlib import Path
from benchmarks.recurrence import SPAN, datasets, embedded, metrics
states = embedded(datasets.mackey_glass(int(sys.argv[1]) + SPAN)[:, 0])
metrics.recurrence(states[:100])
begin = time.perf_counter()
metrics.recurrence(states)
print(time.perf_counter() - begin)
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def embedded(x: np.ndarray) -> np.ndarray:
    return metrics.delay_embedding(x, DELAY, DIMENSION)[SPAN:]


def with_accrqa(x: np.ndarray, threshold: float) -> tuple[float, float]:
    """DET and LAM. AccRQA embeds the series itself, and counts the main diagonal in both."""
    accrqa = peer("accrqa")
    options = {
        "distance_type": accrqa.accrqaDistance("euclidean"),
        "comp_platform": accrqa.accrqaCompPlatform("cpu"),
        "calculate_ENTR": False,
        "tidy_data": False,
    }
    results = [f(x, DELAY, DIMENSION, 2, threshold, **options) for f in (accrqa.DET, accrqa.LAM)]
    return results[0].flat[0], results[1].flat[0]


def with_pyunicorn(states: np.ndarray, **rule: float) -> tuple[float, float]:
    """DET, which leaves the main diagonal out, and LAM, which counts it."""
    plot = peer("pyunicorn.timeseries").RecurrencePlot(
        states, metric="euclidean", silence_level=2, **rule
    )
    return plot.determinism(), plot.laminarity()


def beside_peers(name: str, x: np.ndarray) -> Iterator[Row]:
    states = embedded(x)
    work = f"RQA of {len(states):,} six-dimensional points of {name}, threshold included"
    ours = seconds(lambda: metrics.recurrence(states), 7)
    found = metrics.recurrence(states)
    whole = metrics.recurrence(states, threshold=found.threshold, theiler=0)
    # Both peers test `distance < threshold`.
    threshold = found.threshold * (1 + 1e-12)
    yield Row(work, "", f"{ours * 1e3:.0f} ms")

    def outcome(theirs: float, values: tuple[float, float], determinism: float) -> str:
        gap = np.abs(np.subtract(values, (determinism, whole.laminarity))).max()
        return f"{theirs / ours:.1f}× ({theirs:.2f} s); DET and LAM within {gap:.0e}"

    if peer("accrqa"):
        theirs = seconds(lambda: with_accrqa(x, threshold))
        result = outcome(theirs, with_accrqa(x, threshold), whole.determinism)
        yield Row(work, "AccRQA's DET and LAM at a given threshold", result)
    if peer("pyunicorn"):
        theirs = seconds(lambda: with_pyunicorn(states, recurrence_rate=0.02), 1)
        result = outcome(theirs, with_pyunicorn(states, threshold=threshold), found.determinism)
        yield Row(work, "pyunicorn at the same rate", result)


def run(points: int = 10_000) -> Iterator[Row]:
    yield from beside_peers("Mackey-Glass", datasets.mackey_glass(points + SPAN)[:, 0].copy())
    yield from beside_peers("white noise", datasets.white_noise(points + SPAN)[:, 0].copy())
    command = [sys.executable, "-c", _LONG_RUN, str(10 * points)]
    elapsed, kilobytes = map(float, subprocess.check_output(command, text=True).split())
    result = f"{kilobytes * 1024e-6:.0f} MB for the whole process, {elapsed:.1f} s"
    yield Row(f"RQA of {10 * points:,} points", "", result)


if __name__ == "__main__":
    show(run())
