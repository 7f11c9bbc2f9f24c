"""What the Snakefile knows of its run: where its files lie, which are stale, and how to make them.

A run's real products cannot be rules' outputs: Snakemake deletes those before it reruns a rule,
which the cells and the last good cube must survive. So most rules put out a small mark instead.
"""

import atexit
import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import report
from snakemake.utils import update_config

from gamma_core.errors import InputError
from gamma_core.files import write_text
from gamma_core.guard import one_line_errors
from gamma_core.sweep.config.sources import Source, from_config, from_mapping
from gamma_core.sweep.config.tasks import TASKS
from gamma_core.sweep.plan.status import dry_run
from gamma_core.sweep.run import stepping
from gamma_core.sweep.run.launch import STARTED_KEY
from gamma_core.sweep.run.messages import print_closing, print_opening
from gamma_core.sweep.run.shipped import PAPER_CONFIG
from gamma_core.sweep.run.stale import Stale, find_stale, stamp_text
from gamma_core.sweep.run.state import Run, plan_run, started
from gamma_core.sweep.run.stopping import relay_signals
from gamma_core.sweep.store.folder import Folder
from gamma_core.sweep.store.receipts import Receipt


class Pipeline:
    """Making one changes nothing on disk. The folder is taken only if jobs are really to run."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow, self._source, self._has_begun = workflow, None, False
        with one_line_errors():
            folder = Folder(str(config.get("out", "results")))
            self._out = Path(os.path.relpath(str(config.get("out", "results"))))
            if {"{", "}"} & set(str(self._out)):
                raise InputError(f"{self._out}: Snakemake would read its braces as a wildcard")
            if config.get(STARTED_KEY) or not workflow.is_main_process:
                self._run, self._stale = Run.load(folder), Stale.load(folder)
            else:
                self._source = _source_of(workflow, config)
                self._run = plan_run(self._source, folder)
                self._stale = find_stale(self._run)
        self.sweeps = list(self._run.entries)
        self.report = self._path(folder.report)
        self.stamps = [self._stamp(sweep) for sweep in self.sweeps]
        # No rule puts out the others, so what hangs on them is not run again for their neighbours.
        self.stale_stamps = [self._stamp(sweep) for sweep in self._stale.stamps]
        self.tasks = TASKS if any(self._run.sweep(sweep).tasks for sweep in self.sweeps) else ()
        self.drives_a_cluster = self._run.config.cluster.kind != "local"

    def mark(self, step: str) -> str:
        """The file that says that a step has been taken."""
        return self._path(self._run.folder.workflow / f"{step}.done")

    def log(self, step: str) -> str:
        return self._path(self._run.folder.workflow / "logs" / f"{step}.log")

    def cores(self, _: Any) -> int:
        if self._workflow.non_local_exec:
            return 1 if self.drives_a_cluster else self._run.config.cluster.workers or 1
        return self.local_cores

    @property
    def local_cores(self) -> int:
        workflow = self._workflow
        return 1 if workflow.non_local_exec else workflow.resource_settings.cores or 1

    def size(self, wildcards: Any) -> int:
        return self._run.sweep(wildcards.sweep).size

    def begin(self, _: Any) -> list[str]:
        """An input function of the first rule, since only then is it known if jobs will run."""
        workflow = self._workflow
        if workflow.is_main_process and not self._has_begun:
            self._has_begun = True
            with one_line_errors():
                self._take_folder()
            workflow.dag.forcefiles.update(map(self.mark, self._stale.steps))
            workflow.dag.forcefiles.update(
                [*self.stale_stamps, *[self.report] * self._stale.report]
            )
        return []

    def figures(self, _: Any) -> list[Any]:
        """For `snakemake --report`. In a run they are left out, as it may replace them."""
        sweeps = [] if self._workflow.execution_settings else self.sweeps
        return [
            report(self._path(file), category=sweep, labels={"figure": file.stem})
            for sweep in sweeps
            for file in Receipt(self._run.folder, sweep).files
            if file.suffix == ".png" and file.exists()
        ]

    def relay_signals(self) -> None:
        relay_signals(self._run.folder.scratch)

    def take(self, *step: str, log: Any, cores: int = 1) -> None:
        """Take a step, unless it has nothing to do. Its own process speaks to the user."""
        if "-".join(step) not in (*self._stale.steps, "report"):
            return
        start = time.monotonic()
        status = stepping.take(self._run.folder.root, cores, *step)
        Path(log[0]).write_text(f"exit status {status} after {time.monotonic() - start:.2f} s\n")
        if status:
            raise WorkflowError(f"the step `{step[0]}` did not finish")

    def write_stamps(self) -> None:
        for sweep in self._stale.stamps:
            write_text(Path(self._stamp(sweep)), stamp_text(self._run, sweep))

    def finish(self) -> None:
        if failed := print_closing(self._run).failed:
            raise WorkflowError(f"{failed} cells failed")

    def _take_folder(self) -> None:
        workflow = self._workflow
        if self._source is None or workflow.execution_settings is None or workflow.touch:
            return
        if not workflow.dryrun:
            until_exit = ExitStack()
            atexit.register(until_exit.close)
            self._run = until_exit.enter_context(started(self._run, self._source))
            self._stale.save(self._run.folder)
            if self._stale.anything and workflow.use_threads:  # else each job is a Snakemake
                stepping.expect(*self._stale.steps, "report")
        print_opening(self._run)
        if workflow.dryrun:
            print(*dry_run(self._run), sep="\n")

    def _stamp(self, sweep: str) -> str:
        return self._path(self._run.folder.stamps / f"{sweep}.json")

    def _path(self, file: Path) -> str:
        return str(self._out / file.relative_to(self._run.folder.root))


def _source_of(workflow: Any, config: dict[str, Any]) -> Source:
    if not workflow.modifier.is_main_snakefile():  # a module, with its caller's config
        anchor = workflow.configfiles[-1] if workflow.configfiles else workflow.main_snakefile
        return from_mapping(config, Path(anchor))
    path, *others = workflow.config_settings.configfiles or [PAPER_CONFIG]
    if others:
        raise InputError("give one --configfile; run the others in turn")
    overrides = {k: v for k, v in workflow.config_settings.config.items() if k != "out"}

    def edit(raw: dict[str, Any]) -> None:
        raw.pop("out", None)
        update_config(raw, overrides)

    return from_config(Path(path), edit)
