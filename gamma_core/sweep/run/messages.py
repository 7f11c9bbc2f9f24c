"""What a run says as it starts and as it ends."""

from collections.abc import Container
from typing import NamedTuple

from gamma_core.sweep.plan.inputs import stored_summary
from gamma_core.sweep.plan.status import status, stored_plans
from gamma_core.sweep.run.stale import Stale
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.folder import read_json


class Tally(NamedTuple):
    """Counts of distinct models. One that was only measured again is reused."""

    trained: int
    reused: int
    failed: int

    def __str__(self) -> str:
        return f"trained {self.trained}, reused {self.reused}, failed {self.failed}"


def print_opening(run: Run) -> None:
    for sweep, entry in run.entries.items():
        if sweep != entry.declared:
            print(f"`{entry.declared}` here is an earlier sweep's name, so this one is `{sweep}`.")
    print_notes(run, {input.id for input in run.inputs.values()})


def print_notes(run: Run, ids: Container[str]) -> None:
    """Say which columns and rows of these files are used, if they have been read."""
    for label, input in run.inputs.items():
        if input.spec.paths and input.id in ids and (read := stored_summary(run.folder, input.id)):
            for note in read.notes:
                print(f"{label}: {note}", flush=True)


def print_closing(run: Run) -> Tally:
    folder = run.folder
    counts = read_json(folder.scratch / "tally.json")
    tally = Tally(**counts) if counts else Tally(0, Stale.load(folder).reused, 0)
    lines = [*read_json(folder.summary).get("lines", []), f"Report: {folder.report}"]
    if tally.failed:
        plans = stored_plans(folder)
        lines += status(folder, {sweep: plans[sweep] for sweep in run.entries})
    print(*lines, tally, sep="\n", flush=True)
    return tally
