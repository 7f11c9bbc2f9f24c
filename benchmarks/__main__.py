"""Run the speed benchmarks, or the named ones, and print a table for each."""

import argparse
from importlib import import_module

from benchmarks.harness import show

TOPICS = (
    "training",
    "paper",
    "pipeline",
    "recurrence",
    "measures",
    "growing",
    "readers",
    "report",
    "startup",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(TOPICS)}")
for topic in parser.parse_args().topics or TOPICS:
    if topic not in TOPICS:
        parser.error(f"no benchmark is called {topic!r}")
    print(f"\n## {topic}\n")
    show(import_module(f"benchmarks.{topic}").run())
