"""Drawing the figures and writing the report, at their usual size and at ten times that."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.harness import Row, seconds, show
from gamma_core.datasets.generators import mackey_glass
from gamma_core.report.figures import draw_sweep
from gamma_core.report.page import write_report
from gamma_core.sweep.results import Results

PAPER = Path(__file__).parents[1] / "config" / "paper.yaml"


def paper(replicates: int) -> dict[str, Any]:
    """The paper's sweeps. Drawing does not depend on how long the temporal models trained."""
    config = yaml.safe_load(PAPER.read_text("utf-8"))
    config["sweeps"]["temporal"]["replicates"] = replicates
    config["sweeps"]["temporal"]["context_params"]["winner"]["epochs"] = 2
    return config


def recording(folder: Path, rows: int) -> dict[str, Any]:
    np.save(folder / "signal.npy", mackey_glass(rows, noise=0.05))
    grid = {"context": ["winner", "signal"], "order": [0, 1, 3], "beta": [0.3, 0.7]}
    sweep = {"datasets": ["signal"], "models": ["ng"], "grid": grid, "params": {"epochs": 1}}
    sweeps = {"temporal": sweep | {"tasks": {}}}
    return {"datasets": {"signal": {"path": "signal.npy"}}, "sweeps": sweeps}


def survey(count: int) -> dict[str, Any]:
    """Many short datasets at three noise levels, with the settings of the paper's Fig. 1."""
    datasets = {f"d{n}": {"generator": "rossler", "length": 150, "seed": n} for n in range(count)}
    sweep = {
        "datasets": list(datasets),
        "models": ["som", "ng"],
        "grid": {"order": [0, 1, 6], "beta": [0.1, 0.6]},
        "data_grid": {"noise": [0, 0.05, 0.2]},
        "params": {"n_units": 9, "epochs": 2},
    }
    return {"datasets": datasets, "sweeps": {"survey": sweep}}


def measure(work: str, config: dict[str, Any], folder: Path) -> Row:
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")
    command = [sys.executable, "-m", "gamma_core.cli", "run", "config.yaml"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    results = folder / "results"
    sweeps = Results(results).sweeps
    drawing = seconds(lambda: [draw_sweep(results, sweep) for sweep in sweeps], 2)
    page = seconds(lambda: write_report(results, sweeps))
    figures = len(list(results.glob("figures/*/*.png")))
    size = (results / "report.html").stat().st_size / 1e6
    return Row(
        work, "", f"{figures} figures in {drawing:.1f} s; a {size:.1f} MB page in {page:.2f} s"
    )


def run() -> Iterator[Row]:
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            work = f"Figures and report of the paper's sweeps, {3 * times} replicates"
            yield measure(work, paper(3 * times), Path(name))
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            work = f"Figures and report of a file of {rows:,} rows"
            yield measure(work, recording(Path(name), rows), Path(name))
    with tempfile.TemporaryDirectory() as name:
        yield measure("Figures and report of 50 datasets at 3 noise levels", survey(50), Path(name))


if __name__ == "__main__":
    show(run())
