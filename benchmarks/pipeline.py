"""What a sweep costs beyond its cells: whole `gamma-sweep run` processes, figures included.

    python -m benchmarks.pipeline [--cells 100000] [--epochs 6000] [--only long|tiny|peers]

A cell's own time is its training, as the cube records it, plus its measures, timed here on a sample
of the cells. Everything else counts as overhead.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from benchmarks.harness import Row, peer, seconds, show
from benchmarks.measures import measure
from gamma_core.sweep.cluster.settings import granted_cpus
from gamma_core.sweep.measures.settings import MeasureSettings
from gamma_core.sweep.results import Results

PARTS = ("long", "tiny", "peers")
WORKERS = granted_cpus()
ORDERS = list(range(1, 11))
SAMPLED_CELLS = 100
SNAKEMAKE_JOBS = 50


class Usage(NamedTuple):
    wall: float
    peak_bytes: int  # of the driver or the largest of its steps
    tally: str


def run(cells: int = 100_000, epochs: int = 6000, only: str | None = None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if only != "peers":
            sweep(folder / "warm-up", tiny_config(10))  # compiles the kernels
        if only in (None, "long"):
            yield from long_sweep(folder / "long", epochs)
        if only in (None, "tiny"):
            yield from tiny_cells(folder, cells)
        if only in (None, "peers"):
            yield from peers(folder, cells // 10)


def long_sweep(folder: Path, epochs: int) -> Iterator[Row]:
    config = make_config(1000, betas=9, replicates=2 * WORKERS, n_units=100, epochs=epochs)
    wall = sweep(folder, config).wall
    count, own = own_time(folder)
    work = f"{count} cells on {WORKERS} workers, {wall:.0f} s: wall × workers"
    yield Row(work, "the cells' own time", f"{wall * WORKERS / own:.3f}×")
    yield Row("The same again, nothing to do", "", f"{rerun(folder, config):.2f} s")


def tiny_cells(folder: Path, cells: int) -> Iterator[Row]:
    for size in (cells // 10, cells):
        here, config = folder / f"tiny-{size}", tiny_config(size)
        usage = sweep(here, config)
        count, own = own_time(here)
        overhead = (usage.wall * WORKERS - own) / count
        files = sum(1 for _ in (here / "results").rglob("*"))
        for work, result in [
            ("overhead a cell, on all cores together", f"{1e3 * overhead:.2f} ms"),
            ("wall time", f"{usage.wall:.1f} s"),
            ("the driver's peak memory", f"{usage.peak_bytes / 1e6:.0f} MB"),
            ("files and folders", f"{files:,}"),
            ("rerun with nothing to do", f"{rerun(here, config):.2f} s"),
        ]:
            yield Row(f"{count:,} tiny cells: {work}", "", result)


def peers(folder: Path, cells: int) -> Iterator[Row]:
    """Other ways to keep a sweep's cells on disk, on one core, with cells that do nothing."""
    (folder / "Snakefile").write_text(
        f"rule all:\n    input: expand('cells/{{n}}', n=range({SNAKEMAKE_JOBS}))\n"
        f"rule cell:\n    output: 'cells/{{n}}'\n"
        f"    shell: '{sys.executable} -c \"import numpy\" > {{output}}'\n"
    )
    command = [sys.executable, "-m", "snakemake", "--cores", "1"]
    wall = seconds(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True), 1)
    against = "one Snakemake job each, importing numpy"
    result = f"{1e3 * wall / SNAKEMAKE_JOBS:.0f} ms"
    yield Row(f"{SNAKEMAKE_JOBS} empty cells: overhead a cell", against, result)

    if xyzpy := peer("xyzpy"):

        def harvest() -> None:
            runner = xyzpy.Runner(empty_cell, var_names=["tqe"], var_dims={"tqe": ["lag"]})
            harvester = xyzpy.Harvester(runner, str(folder / "xyzpy.h5"))
            crop = harvester.Crop(name="cells", parent_dir=str(folder), batchsize=500)
            crop.sow_combos({"order": ORDERS, "beta": range(cells // len(ORDERS))}, verbosity=0)
            crop.grow_missing(verbosity=0)
            crop.reap()

        result = f"{1e3 * seconds(harvest, 1) / cells:.2f} ms"
        against = "xyzpy in batches of 500: one curve a cell, no models, no figures"
        yield Row(f"{cells:,} empty cells: overhead a cell", against, result)


def empty_cell(order: int, beta: float) -> np.ndarray:
    return np.zeros(31)


def make_config(length: int, betas: int, replicates: int, **params: int) -> dict[str, Any]:
    grid = {"order": ORDERS, "beta": [round((n + 1) / (betas + 1), 6) for n in range(betas)]}
    sweep = {"datasets": ["series"], "models": ["ng"], "grid": grid, "params": params}
    return {
        "datasets": {"series": {"generator": "mackey_glass", "length": length}},
        "sweeps": {"bench": sweep | {"replicates": replicates}},
    }


def tiny_config(cells: int) -> dict[str, Any]:
    betas = min(max(cells // len(ORDERS), 1), 100)
    return make_config(100, betas, max(cells // (len(ORDERS) * betas), 1), n_units=4, epochs=1)


def sweep(folder: Path, config: dict[str, Any]) -> Usage:
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.dump(config))
    command = [sys.executable, "-m", "gamma_core.cli", "run", "config.yaml", f"--workers={WORKERS}"]
    begin = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout
        output = driver.stdout.read()
        _, status, usage = os.wait4(driver.pid, 0)
    if status:
        raise RuntimeError(f"the sweep failed:\n{output}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(time.perf_counter() - begin, usage.ru_maxrss * unit, output.splitlines()[-1])


def rerun(folder: Path, config: dict[str, Any]) -> float:
    usage = sweep(folder, config)
    assert usage.tally.startswith("trained 0,"), usage.tally
    return usage.wall


def own_time(folder: Path) -> tuple[int, float]:
    """The number of cells, and the seconds spent in training and measuring them."""
    results = Results(folder / "results")
    training = results.cube().train_seconds
    rng = np.random.default_rng(0)
    models = [
        results.model(
            calibrate=False, order=int(rng.choice(ORDERS)), beta=rng.choice(training.beta.values)
        )
        for _ in range(SAMPLED_CELLS)
    ]
    dataset, settings = results.dataset("bench", "series"), MeasureSettings(stride=1)
    measuring = seconds(lambda: [measure(model, dataset, 0, settings) for model in models])
    return training.size, float(training.sum()) + training.size * measuring / SAMPLED_CELLS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cells", type=int, default=100_000, help="in the larger tiny sweep")
    parser.add_argument("--epochs", type=int, default=6000, help="of each cell of the long sweep")
    parser.add_argument("--only", choices=PARTS)
    show(run(**vars(parser.parse_args())))
