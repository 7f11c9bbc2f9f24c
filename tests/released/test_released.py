"""What 0.2.0 computed and stored. format-1.zip and bits.json were written by commit 193a5ae."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gamma_core import choose_cell, load_cell, load_model, open_cube
from tests.released.fits import PINNED, bits

HERE = Path(__file__).parent
with zipfile.ZipFile(HERE / "format-1.zip") as archive:
    MODELS = [Path(name).stem for name in archive.namelist() if name.startswith("models/")]


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(HERE / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def gamma_sweep(folder, *arguments):
    command = [sys.executable, "-m", "gamma_core.cli", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", PINNED)
def test_a_fit_has_the_released_bits(name):
    assert bits(name) == json.loads((HERE / "bits.json").read_text())[name]


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_the_answers_that_it_gave(stored, name):
    x, answers = (
        pd.read_csv(stored / "plant.csv", index_col=0)[:60],
        np.load(stored / "answers.npz"),
    )
    load_model(stored / "models" / f"{name}.npz").save(stored / "again.npz")
    for model in map(load_model, [stored / "models" / f"{name}.npz", stored / "again.npz"]):
        np.testing.assert_array_equal(model.predict(x), answers[f"{name}.winners"])
        np.testing.assert_array_equal(model.forecast(x), answers[f"{name}.forecast"])
        np.testing.assert_array_equal(model.anomaly_score(x), answers[f"{name}.scores"])
        assert model.threshold_ == answers[f"{name}.threshold"]
        if f"{name}.clusters" in answers:
            np.testing.assert_array_equal(model.predict_cluster(x), answers[f"{name}.clusters"])


def test_an_exported_model_encodes_as_it_did(stored):
    gamma_sweep(stored, "encode", "exported.npz", "plant.csv", "--steps", "2", "-o", "now.csv")
    then, now = (pd.read_csv(stored / name) for name in ("plant-encoded.csv", "now.csv"))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_a_results_folder_opens_whole(stored):
    results, answers = stored / "results", np.load(stored / "answers.npz")
    cubes = {sweep: open_cube(results, sweep) for sweep in ("temporal", "points")}
    for key in answers:
        sweep, variable = key.split(".")
        if sweep in cubes:
            np.testing.assert_array_equal(cubes[sweep][variable], answers[key])
    cell = {"dataset": "plant", "model": "som", "context": "signal", "order": 2}
    model = load_cell(results, "temporal", **cell)
    np.testing.assert_array_equal(model.prototypes_, answers["cell.prototypes"])
    assert load_cell(results, "points", replicate=1).n_meshes_ == 3
    chosen = choose_cell(cubes["temporal"], "chaos").coords
    assert load_cell(results, "temporal", **chosen).order == chosen["order"]
    assert "temporal: done 24, missing 0" in gamma_sweep(stored, "status")
    assert gamma_sweep(stored, "prune", "--yes") == "Nothing to drop.\n"
    gamma_sweep(stored, "export", "--sweep", "temporal", "--dataset", "plant")
    assert list(load_model(stored / "model.npz").feature_names_in_) == ["level", "flow"]


def test_a_run_adds_to_a_results_folder_and_keeps_its_sweeps(stored):
    before = open_cube(stored / "results", "temporal")
    (stored / "more.yaml").write_text(
        "datasets: {noise: {generator: ar1, length: 100}}\n"
        "sweeps: {more: {datasets: [noise], models: [gng], params: {n_units: 4}}}"
    )
    gamma_sweep(stored, "run", "more.yaml")
    assert open_cube(stored / "results", "temporal").identical(before)
    assert "plant" in (stored / "results" / "report.html").read_text()
