"""A statement of one of the papers, beside what a run measured."""

from typing import NamedTuple


class Claim(NamedTuple):
    """One row of the claims table. `holds` is None when the run cannot decide."""

    paper: str
    claim: str
    measured: str
    holds: bool | None
