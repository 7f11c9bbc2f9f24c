"""The two ways into the workflow: from `gamma-sweep run`, and from plain `snakemake`."""

import atexit
import logging
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

from gamma_core.errors import InputError
from gamma_core.guard import FAILED, one_line_errors
from gamma_core.sweep.cluster.settings import granted_cpus
from gamma_core.sweep.config.sources import from_config
from gamma_core.sweep.plan.status import dry_run
from gamma_core.sweep.run.messages import print_closing, print_opening
from gamma_core.sweep.run.shipped import PAPER_CONFIG, SNAKEFILE
from gamma_core.sweep.run.state import Run, Stale, find_stale, start_run
from gamma_core.sweep.run.stopping import recorded_stop
from gamma_core.sweep.store.folder import Folder, read_json

SCRATCH_KEY = "_scratch"  # how `execute` hands its run to the Snakefile


def execute(run: Run, workers: int | None = None) -> int:
    """Bring the results up to date, and return the exit status. `workers` overrides the config."""
    if workers:
        cluster = run.config.cluster.model_copy(update={"workers": workers})
        run = run._replace(config=run.config.model_copy(update={"cluster": cluster}))
        run.save()
    print_opening(run)
    if find_stale(run).anything and not _run_snakemake(run):
        if status := recorded_stop(run.scratch):
            return status
        raise ChildProcessError("a step of the run did not finish; the same command resumes it")
    return FAILED if print_closing(run).failed else 0


def enter_snakefile(workflow: Any) -> tuple[Path, Stale]:
    """The scratch folder and the work of the run that Snakemake was started for."""
    from snakemake.utils import update_config

    overrides = dict(workflow.config_settings.config)
    if SCRATCH_KEY in overrides:
        scratch = Path(overrides[SCRATCH_KEY])
        return scratch, Stale(**read_json(scratch / "stale.json"))

    with one_line_errors():
        path, *others = workflow.config_settings.configfiles or [PAPER_CONFIG]
        if others:
            raise InputError("give one --configfile; run the others in turn")
        folder = Folder(str(overrides.pop("out", "results")))
        source = from_config(Path(path), lambda raw: update_config(raw, overrides))
        until_exit = ExitStack()
        atexit.register(until_exit.close)
        dry = workflow.output_settings.dryrun
        run = until_exit.enter_context(start_run(source, folder, dry))
        with redirect_stdout(sys.stderr):  # stdout may be wanted for a graph of the jobs
            print_opening(run)
        if dry:
            print(*dry_run(run), sep="\n")
        return run.scratch, find_stale(run)


def _run_snakemake(run: Run) -> bool:
    from snakemake import api
    from snakemake.exceptions import WorkflowError
    from snakemake.scheduling import greedy
    from snakemake.settings import types as settings

    cluster = run.config.cluster
    cores = cluster.workers if cluster.kind == "local" and cluster.workers else granted_cpus()
    with api.SnakemakeApi(settings.OutputSettings(enable_file_logging=False)) as snakemake:
        logging.getLogger("snakemake.logging").disabled = True  # the steps speak for themselves
        workflow = snakemake.workflow(
            snakefile=Path(SNAKEFILE),
            workdir=run.scratch,
            resource_settings=settings.ResourceSettings(cores=cores),
            config_settings=settings.ConfigSettings(config={SCRATCH_KEY: str(run.scratch)}),
        )
        try:
            workflow.dag(settings.DAGSettings(targets={"outputs"})).execute_workflow(
                execution_settings=settings.ExecutionSettings(
                    keep_going=True, lock=False, keep_metadata=False
                ),
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=greedy.SchedulerSettings(),
            )
        except WorkflowError:
            return False
    return True
