"""A statement of one of the papers, beside what a run measured."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

_HEADER = ("Source", "Claim", "Measured", "Verdict")
_VERDICTS = {True: "holds", False: "does not hold", None: "undecided"}


class Claim(NamedTuple):
    """One row of the claims table. `holds` is None when the run cannot decide."""

    paper: str
    claim: str
    measured: str
    holds: bool | None

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.holds]


def tally(claims: Sequence[Claim]) -> str:
    """One sentence that counts the verdicts."""
    held, failed, open_ = (sum(c.verdict == word for c in claims) for word in _VERDICTS.values())
    return f"Claims checked: {held} upheld, {failed} not upheld, {open_} undecided."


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
    return [(claim.paper, claim.claim, claim.measured, claim.verdict) for claim in claims]
