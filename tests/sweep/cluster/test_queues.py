"""Settings and job scripts. Nothing here submits a job or opens a socket."""

import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.queues import make_job
from gamma_core.sweep.cluster.settings import ClusterSettings
from tests.sweep.cluster.work import outcomes

HEADERS = {
    "slurm": ["#SBATCH", "-p short", "-A lab", "--cpus-per-task=4", "--mem=8G", "-t 01:30:00"],
    "pbs": ["#PBS", "-q short", "-A lab", "-l select=1:ncpus=4:mem=8192MB", "-l walltime=01:30:00"],
    "sge": ["#$", "-q short", "-P lab", "-l h_rt=01:30:00"],
    "lsf": ["#BSUB", "-q short", '-P "lab"', "-n 4", "-W 90"],
}


@pytest.mark.parametrize("kind", HEADERS)
def test_a_job_script_asks_for_its_share_and_starts_tls_workers(kind, tmp_path, monkeypatch):
    folder = tmp_path / "it's $(odd); here"
    folder.mkdir()
    python = folder / "python"  # stands in for the worker, and shows how it was started
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$OPENBLAS_NUM_THREADS" "$SITE" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    settings = ClusterSettings(
        kind=kind,
        cores=4,
        memory="8GiB",
        walltime="01:30:00",
        queue="short",
        account="lab",
        directives=["-x extra"],
        prologue=["export SITE=ready"],
    )
    job = make_job(settings, "tls://127.0.0.1:1", "job0", folder, folder / "log")
    script = job.job_script()

    prefix, *directives = HEADERS[kind]
    assert {f"{prefix} {line}" for line in [*directives, "-x extra"]} <= set(script.splitlines())
    subprocess.run(["bash"], input=script, text=True, check=True)
    threads, site, *arguments = (folder / "log").read_text().splitlines()
    value = dict(zip(arguments, arguments[1:], strict=False))  # noqa: RUF007
    assert (threads, site, value["--nworkers"], value["--nthreads"]) == ("1", "ready", "4", "1")
    assert value["--protocol"] == "tls://"
    assert value["--host"] == "127.0.0.1"
    assert value["--tls-key"] == str(folder / "tls.key")
    assert value["--dashboard-address"] == "127.0.0.1:0"


def test_a_machine_without_the_queue_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no `qsub`"):
        outcomes([os.getpid], tmp_path, kind="pbs", host="127.0.0.1")


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"kind": "slurm", "walltime": 5400}, "with the quotes"),
        ({"kind": "slurm", "memory": "8"}, "memory"),
        ({"kind": "slurm", "queue": "a\nreboot"}, "queue"),
        ({"kind": "slurm", "host": "a", "interface": "ib0"}, "not both"),
        ({"kind": "slurm", "address": "tcp://127.0.0.1:1"}, "go together"),
        ({"kind": "address"}, "go together"),
        ({"cores": 8}, "`cores` needs a queue"),
        ({"workers": 0}, "workers"),
        ({"worker": 2}, "worker"),
    ],
)
def test_bad_settings_are_refused(raw, message):
    with pytest.raises(ValidationError, match=message):
        ClusterSettings.model_validate(raw)


@pytest.mark.parametrize("raw", [{}, {"kind": "lsf", "cores": 2}, {"kind": "tcp://127.0.0.1:1"}])
def test_settings_survive_json(raw):
    settings = ClusterSettings.model_validate(raw)
    assert ClusterSettings.model_validate_json(settings.model_dump_json()) == settings


def test_the_local_default_keeps_to_the_jobs_grant(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert ClusterSettings().worker_count() == 1
    assert ClusterSettings(workers=3).worker_count() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_the_local_default_keeps_to_the_cpu_affinity():
    granted = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(granted)])
    try:
        assert ClusterSettings().worker_count() == 1
    finally:
        os.sched_setaffinity(0, granted)
