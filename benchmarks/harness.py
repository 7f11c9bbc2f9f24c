"""Timing and reporting shared by the benchmarks."""

import time
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from threadpoolctl import threadpool_limits


class Row(NamedTuple):
    """One line of the table: what was timed, beside what, and the outcome."""

    work: str
    against: str
    result: str
    target: str = ""


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of `repeats` calls on one thread. With two or more, it is warm."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            begin = time.perf_counter()
            work()
            times.append(time.perf_counter() - begin)
    return min(times)


def peer(name: str) -> ModuleType | None:
    """An optional package to compare with, or None where it is not installed."""
    return import_module(name) if find_spec(name.partition(".")[0]) else None


def show(rows: Iterable[Row]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| Work | Against | Result | Target |\n|---|---|---|---|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
