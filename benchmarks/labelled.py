"""Reading an archive of labelled data sets, and printing the scores on them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

Cases = dict[str, dict[str, np.ndarray]]
Table = Iterator[tuple[object, ...]]


def read_cases(path: Path) -> Cases:
    """{name: {field: array}}, from an archive whose keys are `name|field`."""
    cases: Cases = {}
    for key, values in np.load(path).items():
        name, field = key.split("|")
        cases.setdefault(name, {})[field] = values
    return cases


def score_table(score: Callable[..., list[float]], cases: Cases) -> Table:
    """A row for each case, then the means. Every third case was kept out of choosing defaults."""
    scores = []
    for name, case in cases.items():
        scores.append(score(**case))
        yield name, *(f"{value:.2f}" for value in scores[-1])
    aside = np.arange(len(scores)) % 3 == 2
    for name, part in (("All", aside | ~aside), ("Used", ~aside), ("Set aside", aside)):
        means = np.mean(scores, axis=0, where=part[:, None])
        yield f"{name} ({part.sum()})", *(f"{value:.3f}" for value in means)


def print_table(table: Table) -> None:
    for number, row in enumerate(table):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        if not number:
            print("|---" * len(row) + "|")
    print()
