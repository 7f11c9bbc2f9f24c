"""What a run says as it starts and as it ends."""

from gamma_core.sweep.plan.inputs import stored_summary
from gamma_core.sweep.plan.status import status, stored_plans
from gamma_core.sweep.run.state import Run, Tally
from gamma_core.sweep.store.folder import read_json


def print_opening(run: Run) -> None:
    for sweep, entry in run.entries.items():
        if sweep != entry.declared:
            print(f"`{entry.declared}` here is an earlier sweep's name, so this one is `{sweep}`.")
    for name in run.inputs:
        print_notes(run, name)


def print_notes(run: Run, dataset: str) -> None:
    """Say which columns and rows of a file are used, once it has been read."""
    summary = stored_summary(run.folder, run.inputs[dataset].id)
    if summary and run.config.datasets[dataset].paths:
        for note in summary.notes:
            print(f"{dataset}: {note}", flush=True)


def print_closing(run: Run) -> Tally:
    counts = read_json(run.scratch / "tally.json")
    tally = (
        Tally(**counts) if counts else Tally(0, read_json(run.scratch / "stale.json")["reused"], 0)
    )
    lines = read_json(run.folder.report_record)["summary"]
    lines.append(f"Report: {run.folder.root / 'report.html'}")
    if tally.failed:
        plans = stored_plans(run.folder)
        lines += status(run.folder, {sweep: plans[sweep] for sweep in run.entries})
    print(*lines, tally, sep="\n", flush=True)
    return tally
