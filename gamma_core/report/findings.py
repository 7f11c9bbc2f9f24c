"""The few lines of plain text with which a run ends."""

from collections.abc import Sequence
from pathlib import Path

from gamma_core.report.papers.claims import tally
from gamma_core.report.section import read_section

_MOST_FINDINGS = 10
_MOST_WITH_DETAIL = 2


def summary(results_folder: str | Path, sweeps: Sequence[str]) -> list[str]:
    """What the drawn `sweeps` found: a headline for each dataset, with detail if they are few."""
    sections = [found for sweep in sweeps if (found := read_section(results_folder, sweep))]
    findings = [finding for section in sections for finding in section.findings]
    lines = []
    for finding in findings[:_MOST_FINDINGS]:
        detail = finding.sentences if len(findings) <= _MOST_WITH_DETAIL else []
        lines.append(f"{finding.dataset}: {finding.headline}")
        lines += [f"  {sentence}" for sentence in finding.cautions + detail]
    if len(findings) > _MOST_FINDINGS:
        lines.append(f"The report has {len(findings) - _MOST_FINDINGS:,} more.")
    if claims := [claim for section in sections for claim in section.claims]:
        lines.append(tally(claims))
    # A control character in a user's name would be a command to the terminal.
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]
