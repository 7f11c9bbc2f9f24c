import shutil

import numpy as np
import pytest
from matplotlib.image import imread

from gamma_core.plot.style import panels, paper_style
from gamma_core.report import comparisons, page
from gamma_core.report.explorer import lay_out
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import fig_1_cells, lineup
from gamma_core.report.section import read_section
from gamma_core.report.study import Study
from gamma_core.sweep.results import Results
from tests.report.cases import ODD_SWEEPS

KINDS = ["fig1", "heat", "errors", "phi", "recurrence", "attractor", "signal"]


@pytest.fixture
def study(paper):
    return Study(Results(paper), "temporal", "mackey_glass")


@pytest.mark.parametrize("kind", KINDS)
def test_the_papers_figures_are_fit_to_print(paper, kind):
    stem = paper / "figures" / "temporal" / f"{kind}-mackey_glass"
    pdf = stem.with_suffix(".pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    ink = (imread(stem.with_suffix(".png"))[..., :3] < 0.9).any(axis=2)
    assert ink.mean() > 0.01
    assert not ink[[0, -1]].any() | ink[:, [0, -1]].any(), "something is cut off at the edge"


def test_fig_1_draws_the_cubes_four_curves_with_their_spread(study):
    with paper_style():
        (ax,) = comparisons.fig_1(fig_1_cells(study), []).axes
    cells = {
        "SOM": ("som", 0, 0.1),
        "NG": ("ng", 0, 0.1),
        "MSOM (β = 0.6)": ("som", 1, 0.6),
        "γ-SOM (K = 6, β = 0.1)": ("som", 6, 0.1),
    }
    assert [line.get_label() for line in ax.lines] == list(cells)
    for line, band, (model, order, beta) in zip(
        ax.lines, ax.collections, cells.values(), strict=True
    ):
        tqe = study.cube["tqe"].sel(model=model, context="winner", order=order, beta=beta)
        np.testing.assert_allclose(line.get_ydata(), tqe.mean("replicate"))
        assert band.get_paths()[0].vertices[:, 1].max() == tqe.max()


def test_the_baseline_joins_the_other_sweeps_figures(paper, study):
    cells = lineup(study)
    assert list(cells) == ["static", "merge", "gamma", "signal", "delay"]
    assert cells["delay"].study.sweep == "baseline"
    assert not read_section(paper, "baseline").findings


def test_thinned_maps_keep_the_chosen_cell(study):
    assert lay_out(study, most_maps=1, most_cells=1).positions.item() == study.chosen.position


def test_a_large_sweep_gives_a_small_section(odd):
    block = read_section(odd, "large").findings[0].blocks[0]
    assert len(block.explorer["names"]) == 3 * 16 * 16
    assert "768 of 13,500" in block.text[-1]


def test_no_name_leaves_the_folder_or_overwrites_another(tmp_path):
    gallery, figure = Gallery(tmp_path / "figures"), panels()[0]
    for name in ("../a", "..\\a", "__A", "ü" * 300):
        gallery.add(name, figure, "")
    assert sorted(gallery.paths) == sorted(gallery.folder.iterdir())
    assert len({path.name.casefold() for path in gallery.paths}) == 8


def test_earlier_sweeps_stay_and_pictures_past_the_limit_are_linked(odd, tmp_path, monkeypatch):
    shutil.copytree(odd, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(page, "PICTURE_BYTES", 0)
    html = page.write_report(tmp_path, ["single"])[0].read_text("utf-8")
    assert html.index("in sweep single") < html.index("From earlier runs")
    assert all(f"in sweep {sweep}" in html for sweep in ODD_SWEEPS)
    assert "<img" not in html
    assert 'href="figures/single/signal-wave.png"' in html
