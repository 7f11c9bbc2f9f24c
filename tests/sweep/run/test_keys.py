"""Which cells each kind of edit asks for. test_reruns.py shows that a run trains just those."""

import pytest

from tests.sweep.run.project import CELLS, edit_value


def test_cells_that_differ_in_an_unused_parameter_are_one(project):
    assert len(project.cells()) == 8
    assert len(project.keys()) == CELLS


@pytest.mark.parametrize(
    ("extend", "new"),
    [
        (lambda sweep: sweep["grid"]["beta"].insert(0, 0.1), 2),
        (lambda sweep: sweep["grid"]["order"].append(2), 4),
        (lambda sweep: sweep["models"].insert(0, "gng"), 3),
        (lambda sweep: sweep["datasets"].insert(0, "noise"), CELLS),
        (lambda sweep: sweep.update(replicates=2), CELLS),
    ],
    ids=["beta", "order", "model", "dataset", "replicate"],
)
def test_an_extension_adds_cells_and_keeps_the_others(project, extend, new):
    project.config["datasets"]["noise"] = {"generator": "ar1", "length": 100}
    models, measures = project.keys(), project.keys("measure_key")
    extend(project.sweep)
    assert project.keys() > models
    assert project.keys("measure_key") > measures
    assert len(project.keys() - models) == new


def test_a_generators_replicates_do_not_depend_on_their_number(project):
    project.config["datasets"]["wave"] = {"generator": "ar1", "length": 100}
    before = project.keys("measure_key")
    project.sweep["replicates"] = 3
    assert project.keys("measure_key") > before


def test_a_range_a_typed_list_and_a_spelt_out_default_share_cells(project):
    before = project.keys("measure_key")
    project.sweep["grid"]["beta"] = {"start": 0.3, "stop": 0.7, "step": 0.4}
    project.sweep["params"]["context"] = "winner"
    assert project.keys("measure_key") == before


def test_renaming_a_file_or_its_column_changes_no_cell(project):
    before = project.keys("measure_key")
    text = (project.root / "wave.csv").read_text()
    (project.root / "tide.csv").write_text(text.replace("level", "height"))
    project.config["datasets"]["wave"]["path"] = "tide.csv"
    assert project.keys("measure_key") == before


def test_a_change_to_held_out_rows_measures_again_and_trains_nothing(project):
    models, measures = project.keys(), project.keys("measure_key")
    edit_value(project.root / "wave.csv", -1)
    assert project.keys() == models
    assert project.keys("measure_key").isdisjoint(measures)


def test_overrides_apply_from_general_to_particular(project):
    project.config["datasets"]["coarse"] = {"path": "wave.csv", "downsample": 2}
    project.sweep["datasets"].append("coarse")
    project.sweep["model_params"] = {"ng": {"n_units": 5, "epochs": 3}}
    project.sweep["dataset_params"] = {"coarse": {"epochs": 7}}
    names = ("downsample", "n_units", "epochs")
    found = {(cell.model, *(cell.params[name] for name in names)) for cell in project.cells()}
    assert found == {("som", 1, 4, 2), ("ng", 1, 5, 3), ("som", 2, 4, 7), ("ng", 2, 5, 7)}
