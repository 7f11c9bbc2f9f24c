"""A statement of one of the papers beside what a run measured, and the one rule that judges it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

GAMMA_PAPER, TOPOLOGY_PAPER, OURS = "Gamma paper", "Topology paper", "gamma-core"
CITATIONS = {
    GAMMA_PAPER: "Estévez, Hernández, Perez and Held, “Gamma-filter self-organising neural"
    " networks for unsupervised sequence processing”, Electronics Letters 47(8), 2011.",
    TOPOLOGY_PAPER: "Delgado, Gonzalo, Martinez and Arquero, “A combined measure for quantifying"
    " and qualifying the topology preservation of growing self-organizing maps”.",
    OURS: "This project's own aims for the signal context. Neither paper makes these claims.",
}
VERDICTS = {True: "holds", False: "does not hold", None: "undecided"}
MARGIN = 0.02

_HEADER = ("Source", "Claim", "Measured", "Verdict")


class Claim(NamedTuple):
    """One row of the claims table. `holds` is None when the run cannot decide."""

    source: str
    statement: str
    data: str
    measured: str
    holds: bool | None

    @property
    def verdict(self) -> str:
        return VERDICTS[self.holds]


def unanimous(outcomes: Iterable[bool]) -> bool | None:
    """The rule for every claim: it is decided only if all replicates agree."""
    found = set(map(bool, outcomes))
    return found.pop() if len(found) == 1 else None


def is_lower(runs: np.ndarray, rival: np.ndarray) -> bool | None:
    """Whether `runs` lie below `rival`'s. A mean gap within their spread or `MARGIN` is none."""
    gaps = rival - runs
    spread = max(runs.std(ddof=1), rival.std(ddof=1)) if len(runs) > 1 else 0
    is_clear = abs(gaps.mean()) > max(spread, MARGIN * abs(rival.mean()))
    return unanimous(gaps > 0) if is_clear else None


def tally(claims: Iterable[Claim]) -> str:
    """The verdicts, counted."""
    counts = Counter(claim.holds for claim in claims)
    return f"{counts[True]:,} upheld, {counts[False]:,} not upheld, {counts[None]:,} undecided"


def tallies(claims: Sequence[Claim]) -> list[str]:
    """A sentence for the papers' claims, and another for our own aims."""
    groups = {
        "The papers' claims": [claim for claim in claims if claim.source != OURS],
        "This project's own aims": [claim for claim in claims if claim.source == OURS],
    }
    return [f"{whose}: {tally(group)}." for whose, group in groups.items() if group]


def as_markdown(claims: Sequence[Claim]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))

    rows = [_HEADER, ("---",) * len(_HEADER), *(map(escaped, row) for row in _rows(claims))]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_csv(claims: Sequence[Claim]) -> str:
    """Every field opens with the package's own words, so a spreadsheet finds no formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_HEADER, *_rows(claims)])
    return text.getvalue()


def _rows(claims: Sequence[Claim]) -> list[tuple[str, ...]]:
    return [
        (c.source, ", on ".join(filter(None, [c.statement, c.data])), c.measured, c.verdict)
        for c in claims
    ]
