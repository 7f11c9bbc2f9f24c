import re

import pytest

from gamma_core.errors import InputError
from gamma_core.report.findings import summary
from gamma_core.report.section import Section, figure_folder, read_section, write_section
from gamma_core.report.words import listed, number
from gamma_core.sweep.choose import choose_cell
from gamma_core.sweep.results import open_cube
from tests.report.cases import AWKWARD, SPIKE


def finding(results, sweep, dataset=None):
    findings = read_section(results, sweep).findings
    return next(found for found in findings if dataset in (None, found.dataset))


def test_a_wave_needs_memory_and_its_windows_are_in_the_files_time(readings):
    found = finding(readings, "temporal", AWKWARD)
    choice = choose_cell(open_cube(readings), AWKWARD)
    rows = round(choice.coords["order"] / (1 - choice.coords["beta"]))
    assert found.headline.startswith(f"Memory helps: a memory of about {rows} row")
    assert f"by {1 - choice.test / choice.static_test:.0%}" in found.headline
    assert "up to 4 rows (40 minutes) ahead" in found.sentences[1]
    assert f"off by {choice.test:#.3g}" in found.sentences[1]
    assert "or holds unusual events" in found.cautions[0]  # the spike


def test_the_columns_used_and_left_are_named(readings):
    notes = " ".join(finding(readings, "temporal", AWKWARD).notes)
    assert AWKWARD in notes
    assert "note" in notes


def test_the_spike_is_placed_by_its_row_in_the_file_despite_the_gap(readings):
    found = finding(readings, "temporal", AWKWARD)
    place = re.search(r"starts at 2024-03-07 \S+ \(row (\d+)\)", found.sentences[-1])
    assert int(place[1]) == SPIKE + 1


def test_memory_does_not_help_on_noise(readings):
    found = finding(readings, "temporal", "noise")
    assert found.headline.startswith("Memory does not help")
    assert not found.cautions


def test_drift_is_reported(readings):
    (caution,) = finding(readings, "temporal", "jump").cautions
    assert caution.startswith("The test part has drifted:")
    assert "4.2 standard deviations above" in caution  # 3 / (1 / √2)
    assert f"  {caution}" in summary(readings, ["temporal"])


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ("single", "no model with memory to compare"),
        ("other_axes", "no model without memory to compare"),
        ("growing", "no model without memory to compare"),
        ("some_failed", "1 of 2 cells failed"),
        ("all_failed", "every cell failed"),
        ("too_short", "No model could be chosen"),
        ("points", "120 points"),
    ],
)
def test_any_sweep_gets_a_finding(odd, sweep, words):
    text = " ".join(summary(odd, [sweep]))
    assert words in text
    assert not re.search(r"\bnan\b|None", text)


def test_a_newer_section_is_refused(tmp_path):
    figure_folder(tmp_path, "next").mkdir(parents=True)
    write_section(figure_folder(tmp_path, "next"), Section(sweep="next", version=3))
    with pytest.raises(InputError, match="newer"):
        summary(tmp_path, ["next"])


def test_numbers_and_lists_read_well():
    values = [0.14, 69.0, 99.96, 12345.6, 3e-30, float("nan")]
    assert list(map(number, values)) == ["0.140", "69", "100", "12,346", "3.00e-30", "–"]
    assert [listed(list("abcde")[:n], 3) for n in (1, 3, 5)] == [
        "a",
        "a, b and c",
        "a, b and 3 more",
    ]
