"""The gamma paper's own sweep as one process, against plain loops training the same cells."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml

from benchmarks.harness import Row, show
from benchmarks.pipeline import WORKERS, rerun, sweep
from benchmarks.report import PAPER
from benchmarks.training import KINDS, plain_step_seconds
from gamma_core import open_cube

STEPS = 2 * 100 * 1000


def run() -> Iterator[Row]:
    whole, own = (yaml.safe_load(PAPER.read_text("utf-8")) for _ in range(2))
    temporal = own["sweeps"]["temporal"]
    temporal["grid"]["context"] = ["winner"]
    own["sweeps"] = {"temporal": temporal}
    own["datasets"] = {name: own["datasets"][name] for name in temporal["datasets"]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
            cold = sweep(folder / "cold", whole)
        sweep(folder / "warm-up", whole)  # compiles the kernels
        runs = [folder / f"own-{repeat}" for repeat in range(3)]
        wall = min(sweep(run, own).wall for run in runs)
        trained = min((open_cube(run / "results").train_seconds for run in runs), key=np.sum)
        usage = sweep(folder / "whole", whole)
        idle = rerun(folder / "whole", whole)

    # Order 0 is trained once, whatever its β. The plain loops are timed for a fifth of the steps.
    trained = trained.where((trained.order > 0) | (trained.beta == trained.beta[0]))
    plain = STEPS * sum(
        int(trained.sel(model=kind, order=order).count())
        * plain_step_seconds((kind, 100, order, 1))
        for kind in KINDS
        for order in trained.order.values.tolist()
    )
    cells = f"The gamma paper's {int(trained.count())} models"
    yield Row(f"{cells}: training", "plain loops", f"{plain / float(trained.sum()):.0f}×", "70×")
    yield Row(
        f"{cells}: whole run on {WORKERS} cores, figures included",
        "plain loops' training alone",
        f"{plain / WORKERS / wall:.1f}× ({wall:.1f} s)",
        "15×",
    )
    yield Row(f"`config/paper.yaml`: {usage.tally}", "", f"{usage.wall:.1f} s")
    yield Row("The same, with every kernel still to compile", "", f"{cold.wall:.1f} s")
    yield Row("The same again, nothing to do", "", f"{idle:.2f} s", "3 s")


if __name__ == "__main__":
    show(run())
