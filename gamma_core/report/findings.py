"""The few lines of plain text with which a run ends."""

from collections.abc import Sequence
from pathlib import Path

from gamma_core.report.document import Chapter
from gamma_core.report.papers.claims import tallies
from gamma_core.report.stored import read_report

_MOST_CHAPTERS = 10
_MOST_WITH_DETAIL = 2


def summary(results_folder: str | Path, sweeps: Sequence[str]) -> list[str]:
    """What the drawn `sweeps` found: a line for each dataset, or all answers if they are few."""
    reports = [read_report(results_folder, sweep) for sweep in sweeps]
    lines = [f"{report.sweep}: {report.overview.answer}" for report in reports if report.overview]
    chapters = [chapter for report in reports for chapter in report.chapters if not chapter.folded]
    for chapter in chapters[:_MOST_CHAPTERS]:
        lines += _answers(chapter, in_full=len(chapters) <= _MOST_WITH_DETAIL)
    if len(chapters) > _MOST_CHAPTERS:
        lines.append(f"The report has {len(chapters) - _MOST_CHAPTERS:,} more.")
    lines += tallies([claim for report in reports for claim in report.claims])
    # A control character in a user's name would be a command to the terminal.
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _answers(chapter: Chapter, in_full: bool) -> list[str]:
    details = [section.answer for section in chapter.answers[1:] if in_full and section.answer]
    details += [caution for section in chapter.answers for caution in section.cautions]
    return [f"{chapter.name}: {chapter.headline}", *(f"  {line}" for line in details)]
