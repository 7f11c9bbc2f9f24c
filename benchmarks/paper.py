"""The gamma paper's own sweep as one process, against plain loops training the same cells."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import yaml

from benchmarks.harness import Row, show
from benchmarks.pipeline import WORKERS, rerun, sweep
from benchmarks.report import PAPER
from benchmarks.training import KINDS, plain_step
from gamma_core import open_cube

STEPS = 2 * 100 * 1000


def own_run(folder: Path, config: dict[str, Any]) -> tuple[float, float, float, int]:
    """Seconds of the run, of its training and of plain loops for the same models; their number."""
    wall = sweep(folder, config).wall
    trained = open_cube(folder / "results").train_seconds
    # Order 0 is trained once, whatever its β. The plain loops are timed for a fifth of the steps.
    trained = trained.where((trained.order > 0) | (trained.beta == trained.beta[0]))
    plain = STEPS * sum(
        int(trained.sel(model=kind, order=order).count()) * plain_step((kind, 100, order, 1))()
        for kind in KINDS
        for order in trained.order.values.tolist()
    )
    return wall, float(trained.sum()), plain, int(trained.count())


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
        wall, ours, plain, count = np.min([own_run(folder / f"own-{n}", own) for n in range(3)], 0)
        usage = sweep(folder / "whole", whole)
        idle = rerun(folder / "whole", whole)

    cells = f"The gamma paper's {count:.0f} models"
    yield Row(f"{cells}: training", "plain loops", f"{plain / ours:.0f}×")
    yield Row(
        f"{cells}: whole run on {WORKERS} cores, figures included",
        "plain loops' training alone",
        f"{plain / WORKERS / wall:.1f}× ({wall:.1f} s)",
    )
    yield Row(f"`config/paper.yaml`: {usage.tally}", "", f"{usage.wall:.1f} s")
    yield Row("The same, with every kernel still to compile", "", f"{cold.wall:.1f} s")
    yield Row("The same again, nothing to do", "", f"{idle:.2f} s")


if __name__ == "__main__":
    show(run())
