"""What writing the page does to a results folder, and what the page gives away."""

import shutil

import pytest

from gamma_core.report.figures import draw_sweep
from gamma_core.report.page import write_report
from gamma_core.report.words import without_folders


@pytest.fixture
def copy(readings, tmp_path):
    return shutil.copytree(readings, tmp_path / "results")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_nothing_is_deleted_and_all_that_is_written_is_returned(copy):
    for name in ("claims.md", "figures/temporal/mine.png"):
        (copy / name).write_text("mine")
    before = stamps(copy)
    written = draw_sweep(copy, "temporal") + write_report(copy, ["temporal"])
    after = stamps(copy)
    assert before.keys() <= after.keys()
    assert {path for path in after if after[path] != before.get(path)} == set(written)
    assert (copy / "claims.md").read_text() == "mine"


@pytest.mark.parametrize("content", [b'{"version": 2, "sw', b"\xff\x00", b'{"version": 1}'])
def test_a_damaged_or_older_section_is_drawn_again(paper, tmp_path, content):
    copy = shutil.copytree(paper, tmp_path / "results")
    (copy / "figures" / "baseline" / "section.json").write_bytes(content)
    page = write_report(copy, ["temporal", "baseline"])[0]
    assert page.read_bytes() == (paper / "report.html").read_bytes()


def test_the_page_names_the_file_but_not_its_folder(readings):
    page = (readings / "report.html").read_text("utf-8")
    assert "log.csv" in page
    assert readings.parent.name not in page


def test_a_failures_cause_names_no_folder():
    cause = "/home/a b/my work/methods.py, line 3: K/(1 - b) is 1 / 0 in '/srv/x.csv'"
    assert without_folders(cause) == "methods.py, line 3: K/(1 - b) is 1 / 0 in 'x.csv'"
