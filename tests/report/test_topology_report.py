"""The topology paper's experiments, as the default config runs them."""

from pathlib import Path

import pytest
import yaml

from gamma_core.report.papers import topology
from gamma_core.sweep.results import Results
from tests.sweep.run.project import Project

CONFIG = yaml.safe_load((Path(__file__).parents[2] / "config" / "paper.yaml").read_text())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    sweep = CONFIG["sweeps"]["topology"]
    project = Project(tmp_path_factory.mktemp("topology"))
    datasets = {name: CONFIG["datasets"][name] for name in sweep["datasets"]}
    own = {"datasets": ["clouds"], "models": ["som", "ng", "gng"], "params": {"n_units": 16}}
    sweeps = {"topology": sweep, "own": own}
    project.config = {"datasets": datasets, "sweeps": sweeps, "cluster": {"workers": 1}}
    project.run()
    return Results(project.results)


def test_the_four_experiments_give_figs_3_to_6_and_their_claims(results):
    drawn = dict(topology.figures(results, "topology"))
    assert [name[:4] for name in drawn] == ["fig3", "fig4", "fig5", "fig6"]
    assert all("synthetic" in figure.get_label() for figure in list(drawn.values())[2:])

    claims = {claim.claim: claim for claim in topology.claims(results)}
    assert claims["Fig. 5, synthetic pixels: Φ(0) = 3.38"].holds is None
    assert claims["Fig. 4, Gaussian clouds: removal lowers Φ(0)"].holds
    plateaus = [claim for text, claim in claims.items() if "clouds" in text and "plateau" in text]
    assert [claim.holds for claim in plateaus] == [True, True]
    phi = results.cube("topology")["phi"].sel(dataset="clouds", k=0).mean().item()
    assert next(iter(claims.values())).measured.startswith(f"{phi:.2f} ")


def test_another_sweep_gets_figures_for_models_with_a_graph_and_no_claims(results):
    names = [name for name, _ in topology.figures(results, "own")]
    assert names == ["topology-clouds-som", "planes-clouds-som", "topology-clouds-gng"]
    assert topology.claims(results, "own") == []
