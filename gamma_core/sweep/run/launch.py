"""Starting the Snakemake workflow from `gamma-sweep run`."""

import logging
import os
import tempfile
from pathlib import Path

from gamma_core.guard import FAILED
from gamma_core.sweep.cluster.settings import granted_cpus
from gamma_core.sweep.run import stepping
from gamma_core.sweep.run.messages import print_closing, print_opening
from gamma_core.sweep.run.shipped import SNAKEFILE
from gamma_core.sweep.run.stale import find_stale
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.run.stopping import recorded_stop

STARTED_KEY = "_started"  # tells the Snakefile that its run has been set up already


def execute(run: Run) -> int:
    """Bring the results up to date, and return the exit status."""
    print_opening(run)
    stale = find_stale(run)
    stale.save(run.folder)
    if stale.anything:
        stepping.expect(*stale.steps, "report")
    if stale.anything and not _run_snakemake(run):
        if status := recorded_stop(run.folder.scratch):
            return status
        raise ChildProcessError("a step of the run did not finish; the same command resumes it")
    return FAILED if print_closing(run).failed else 0


def _run_snakemake(run: Run) -> bool:
    # Snakemake's temporary files go where the next run clears them, should this one be killed.
    tempfile.tempdir = os.environ["XDG_CACHE_HOME"] = str(run.folder.scratch)

    from snakemake import api
    from snakemake.exceptions import WorkflowError
    from snakemake.scheduling import greedy
    from snakemake.settings import types as settings

    cluster, folder = run.config.cluster, run.folder
    cores = cluster.workers if cluster.kind == "local" and cluster.workers else granted_cpus()
    config = {STARTED_KEY: True, "out": os.path.relpath(folder.root, folder.scratch)}
    with api.SnakemakeApi(settings.OutputSettings(enable_file_logging=False)) as snakemake:
        logging.getLogger("snakemake.logging").disabled = True  # the steps speak for themselves
        workflow = snakemake.workflow(
            snakefile=Path(SNAKEFILE),
            workdir=folder.scratch,
            resource_settings=settings.ResourceSettings(cores=cores),
            config_settings=settings.ConfigSettings(config=config),
        )
        try:
            workflow.dag(settings.DAGSettings(targets={"outputs"})).execute_workflow(
                execution_settings=settings.ExecutionSettings(
                    keep_going=True, lock=False, keep_metadata=False, use_threads=True
                ),
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=greedy.SchedulerSettings(),
            )
        except WorkflowError:
            return False
    return True
