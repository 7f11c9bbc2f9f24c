"""What each rule runs, as `python -m gamma_core.sweep.run.steps STEP [ARGUMENT]`.

The working directory is the run's scratch folder. A step is a process of its own, and imports
only what it needs.
"""

import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path

from gamma_core.errors import InputError
from gamma_core.guard import FAILED, one_line_errors
from gamma_core.sweep.plan.inputs import prepare, store
from gamma_core.sweep.run.messages import print_closing, print_notes
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.run.stopping import interrupt_once, record_stop
from gamma_core.sweep.store.folder import read_json, write_json
from gamma_core.sweep.store.lock import as_step


def dataset(run: Run, id: str) -> None:
    name = next(name for name, input in run.inputs.items() if input.id == id)
    spec, input = run.config.datasets[name], run.inputs[name]
    built = prepare(spec, input.replicates)
    if spec.paths and spec.fingerprint() != input.fingerprint:
        raise InputError(f"{name}: its file changed while it was being read; run on a copy")
    store(run.folder, id, *built)
    print_notes(run, name)


def train(run: Run, cpus: str) -> None:
    from gamma_core.sweep.run.train import train

    write_json(run.scratch / "tally.json", train(run, int(cpus))._asdict())


def cube(run: Run) -> None:
    from gamma_core.sweep.store.cube import write_cubes

    write_cubes(run, read_json(run.scratch / "stale.json")["cubes"])


def figures(run: Run, sweep: str) -> None:
    from gamma_core.report.figures import draw_sweep

    root, record = run.folder.root, run.folder.drawn / f"{sweep}.json"
    earlier = run.drawing_record(sweep).get("files", [])
    write_json(record, {"files": earlier})  # no digest: a drawing cut short is out of date
    files = [str(path.relative_to(root)) for path in draw_sweep(root, sweep)]
    for file in (run.folder.figures / sweep).glob("*"):
        if str(file.relative_to(root)) in set(earlier) - set(files):
            file.unlink()
    write_json(record, {"digest": run.drawing_digest(sweep), "files": files})


def report(run: Run) -> None:
    from gamma_core.report.findings import summary
    from gamma_core.report.page import write_report

    root, sweeps = run.folder.root, list(run.entries)
    run.folder.report_record.unlink(missing_ok=True)
    files = [str(path.relative_to(root)) for path in write_report(root, sweeps)]
    record = {"digest": run.report_digest(), "files": files}
    write_json(run.folder.report_record, record | {"summary": summary(root, sweeps)})


def finish(run: Run) -> None:
    if print_closing(run).failed:
        sys.exit(FAILED)


STEPS: list[Callable[..., None]] = [dataset, train, cube, figures, report, finish]


def main(name: str, *arguments: str) -> None:
    scratch = Path.cwd()
    interrupt_once()
    try:
        with one_line_errors():
            run = Run.load(scratch)
            os.chdir(run.home)  # a queue's jobs start, and leave their logs, where the user is
            with as_step(run.folder.root):
                next(step for step in STEPS if step.__name__ == name)(run, *arguments)
    except SystemExit as stop:
        record_stop(scratch, stop.code)
        raise


if __name__ == "__main__":
    # A step is mostly imports, whose objects are never garbage: collect rarely, and not at exit.
    gc.set_threshold(100_000)
    if sys.argv[1] != "train":
        # xarray imports dask.array whenever it can, only to ask whether an array is one.
        sys.modules["dask"] = None  # type: ignore[assignment]
    main(*sys.argv[1:])
    gc.freeze()
