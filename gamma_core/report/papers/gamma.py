"""The gamma paper's claims, and ours for the signal context, put to a cube."""

from collections.abc import Iterator

import numpy as np

from gamma_core.report.lineup import fig_1_cells
from gamma_core.report.papers.claims import Claim
from gamma_core.report.study import MODEL_NAMES, Cell, Study
from gamma_core.report.words import with_spread

PAPER, OURS = "Gamma paper", "gamma-core"
MARGIN = 0.02


def claims(study: Study, cells: dict[str, Cell]) -> Iterator[Claim]:
    """The rows that this study can test: none, unless it has the cells of the paper's Fig. 1."""
    if not (fig_1 := fig_1_cells(study)):
        return
    yield _fig_1(study, fig_1)
    yield from _gamma_beats_merge(study, "tqe", "has lower TQE", "Mean TQE", sign=1)
    phrase = "represents the state space better"
    yield from _gamma_beats_merge(study, "recurrence_f1", phrase, "Recurrence F1", sign=-1)
    if signal := cells.get("signal"):
        phrase = "at most half the recall error of Fig. 1's γ-SOM"
        yield _recall_ratio(signal, fig_1[-1], 0.5, phrase)
        if delay := cells.get("delay"):
            yield _recall_ratio(signal, delay, 1.15, "a recall error within 15% of a delay line's")


def is_lower(runs: np.ndarray, rival: np.ndarray) -> bool | None:
    """Whether `runs` lie below `rival`'s, replicate by replicate.

    None if the replicates disagree, or the mean gap is within their spread or `MARGIN`.
    """
    gaps = rival - runs
    spread = max(runs.std(ddof=1), rival.std(ddof=1)) if len(runs) > 1 else 0
    if abs(gaps.mean()) <= max(spread, MARGIN * abs(rival.mean())) or gaps.min() < 0 < gaps.max():
        return None
    return bool(gaps.mean() > 0)


def _fig_1(study: Study, cells: list[Cell]) -> Claim:
    som, ng, merge, gamma = (cell.runs("tqe") for cell in cells)
    steps = [is_lower(gamma, merge), is_lower(merge, som), is_lower(merge, ng)]
    return Claim(
        PAPER,
        f"Fig. 1: γ-SOM has lower TQE than MSOM, and MSOM than SOM and NG, on {study.name}",
        "Mean TQE: " + "; ".join(_measured(cell, "tqe") for cell in reversed(cells)),
        False if False in steps else None if None in steps else True,
    )


def _gamma_beats_merge(
    study: Study, variable: str, phrase: str, measure: str, sign: int
) -> Iterator[Claim]:
    """The best gamma cell against the best merge cell of each model, as the paper compares them."""
    scores = sign * study.scores(variable)
    for model in study.cube["model"].values:
        gamma, merge = (study.best(scores, model=model, family=f) for f in ("gamma", "merge"))
        if gamma and merge:
            name = MODEL_NAMES[model]
            yield Claim(
                PAPER,
                f"Gamma context {phrase} than merge context: {name} on {study.name}",
                f"{measure}, best of each: {_measured(gamma, variable)}; "
                + _measured(merge, variable),
                is_lower(sign * gamma.runs(variable), sign * merge.runs(variable)),
            )


def _recall_ratio(signal: Cell, rival: Cell, most: float, phrase: str) -> Claim:
    ours, theirs = (cell.runs("recall_error").mean() for cell in (signal, rival))
    both = "; ".join(_measured(cell, "recall_error") for cell in (signal, rival))
    known = bool(np.isfinite(ours) and theirs > 0)
    return Claim(
        OURS,
        f"Signal context has {phrase}, on {signal.study.name}",
        f"Test recall error: {both}" + (f"; ratio {ours / theirs:.2f}" if known else ""),
        bool(ours <= most * theirs) if known else None,
    )


def _measured(cell: Cell, variable: str) -> str:
    return f"{cell.name} {with_spread(cell.runs(variable))}"
