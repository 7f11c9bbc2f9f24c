"""What a user waits for before any work is done."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, seconds, show

FIT = "import gamma_core; gamma_core.{}(order=2).fit(list(range(100))).predict([1])"
LIBRARIES_ALONE = "import numba, sklearn.base; numba.njit(cache=True)(lambda: 0)()"


def process_seconds(*command: str | Path, repeats: int, **environment: str) -> float:
    def call() -> None:
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)

    return seconds(call, repeats)


def run() -> Iterator[Row]:
    for model in ("SOM", "NeuralGas", "GrowingCellStructures"):
        with tempfile.TemporaryDirectory() as cache:
            fit = sys.executable, "-c", FIT.format(model)
            first = process_seconds(*fit, repeats=1, NUMBA_CACHE_DIR=cache)
            later = process_seconds(*fit, repeats=3, NUMBA_CACHE_DIR=cache)
        yield Row(f"Compiling for the first `{model}` fit", "", f"{first - later:.1f} s")
        yield Row(f"A later process that fits a `{model}`", "", f"{later:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.py")).write_text(LIBRARIES_ALONE)
        floor = process_seconds(sys.executable, script, repeats=4)
    yield Row("Importing scikit-learn and numba, and loading an empty kernel", "", f"{floor:.2f} s")
    command = Path(sys.executable).with_name("gamma-sweep")
    elapsed = process_seconds(command, "--help", repeats=5)
    yield Row("`gamma-sweep --help`", "", f"{elapsed:.2f} s")


if __name__ == "__main__":
    show(run())
