import csv

import numpy as np
import pytest

from gamma_core.report.lineup import lineup
from gamma_core.report.papers.claims import Claim, as_markdown
from gamma_core.report.papers.gamma import claims, is_lower
from gamma_core.report.study import Study
from gamma_core.sweep.results import Results, open_cube


@pytest.mark.parametrize(
    ("runs", "rival", "verdict"),
    [
        ([1.0, 1.1], [2.0, 2.1], True),
        ([2.0, 2.1], [1.0, 1.1], False),
        ([1.0], [1.01], None),  # within the margin
        ([1.0, 2.0], [1.2, 2.2], None),  # within the spread
        ([1.0] * 9 + [2.1], [2.0] * 10, None),  # one replicate disagrees
    ],
)
def test_a_verdict_needs_a_clear_gap(runs, rival, verdict):
    assert is_lower(np.array(runs), np.array(rival)) is verdict


def test_the_saved_table_holds_the_cubes_numbers(paper):
    with (paper / "claims.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    tqe = open_cube(paper, "temporal")["tqe"].sel(model="som", context="winner", order=6, beta=0.1)
    assert f"γ-SOM (K = 6, β = 0.1) {float(tqe.mean()):#.3g} ±" in rows[0]["Measured"]
    baseline = open_cube(paper, "baseline")["recall_error"].sel(split="test")
    assert f"delay line (K = 30) {float(baseline.mean()):#.3g} ±" in rows[-1]["Measured"]
    assert len((paper / "claims.md").read_text("utf-8").splitlines()) == len(rows) + 2


@pytest.mark.parametrize(("factor", "holds"), [(0.1, True), (10, False)])
def test_verdicts_follow_the_cube(paper, factor, holds):
    results = Results(paper)
    results.cube("temporal")["tqe"].loc[{"order": 6}] *= factor
    study = Study(results, "temporal", "mackey_glass")
    verdicts = [claim.holds for claim in claims(study, lineup(study)) if "TQE" in claim.claim]
    assert verdicts == [holds] * 3


def test_a_users_sweep_has_no_claims(readings):
    assert not list(readings.glob("claims.*"))


def test_names_stay_text_in_markdown():
    row = as_markdown([Claim("p", "a|b\n<i>", "m", None)]).splitlines()[-1]
    assert row == r"| p | a\|b \<i\> | m | undecided |"
