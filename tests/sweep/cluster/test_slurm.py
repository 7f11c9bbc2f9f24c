"""On a real Slurm: `.ci/slurm .venv/bin/python -m pytest -m slurm`."""

import os
import stat
import subprocess
import sys
from functools import partial

import pytest

from gamma_core.errors import InputError
from tests.sweep.cluster.processes import alive, listening, until
from tests.sweep.cluster.runs import CELLS, LATE_CELL, assert_same_cube
from tests.sweep.cluster.work import ROOT, assert_needs_the_runs_key, hang_once, outcomes

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("GAMMA_TEST_SLURM" not in os.environ, reason="needs .ci/slurm"),
]

# One job, so that a sweep can only go on if it is replaced.
SLURM = {"kind": "slurm", "workers": 2, "cores": 2, "host": "127.0.0.1"}


def jobs():
    return subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split()


@pytest.fixture(autouse=True)
def no_job_is_left(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    yield
    until(lambda: not jobs(), 120)


@pytest.mark.parametrize("entry", ["gamma-sweep", "snakemake"])
def test_a_sweep_over_tls_outlives_a_cancelled_job(entry, start, unbroken, tmp_path):
    results = tmp_path / "my results"
    run = start(entry, results, cluster=SLURM, cells=[(LATE_CELL, "pause")])
    worker = run.paused()
    assert {address.ip for address in listening([worker, *run.family])} == {"127.0.0.1"}
    assert_needs_the_runs_key(next(word for word in worker.parent().cmdline() if "127.0" in word))
    (keys,) = results.glob(".cluster-*")
    assert stat.S_IMODE(keys.stat().st_mode) == 0o700

    subprocess.run(["scancel", worker.environ()["SLURM_JOB_ID"]], check=True)
    until(lambda: not alive(worker))
    run.gate.touch()
    assert (run.tally(), run.status()) == ((CELLS, 0, 0), 0)
    assert_same_cube(results, unbroken)
    assert not keys.exists()


def test_the_next_run_cancels_a_killed_drivers_queued_jobs_and_no_other(tmp_path, monkeypatch):
    bystander = ["sbatch", "--parsable", "-J", "gamma-sweep", "-p", "closed", "--wrap", "true"]
    other = subprocess.check_output(bystander, text=True).strip()
    settings = SLURM | {"workers": 4, "queue": "closed"}
    run = f"from tests.sweep.cluster.work import *; outcomes([os.getpid] * 4, Path(), **{settings})"
    with subprocess.Popen([sys.executable, "-c", run], cwd=tmp_path) as driver:
        until(lambda: len(jobs()) == 3)
        driver.kill()
    with monkeypatch.context() as patch:
        patch.setenv("SQUEUE_STATES", "running")
        patch.setenv("SCANCEL_STATE", "running")
        outcomes([os.getpid], tmp_path, workers=1)
    assert jobs() == [other]
    subprocess.run(["scancel", other], check=True)


def test_memory_may_be_asked_for_by_the_cpu(tmp_path):
    cell = partial(os.getenv, "SLURM_MEM_PER_CPU")
    assert outcomes([cell], tmp_path, **SLURM, directives=["--mem-per-cpu=700M"]) == ["700"]


def test_jobs_end_when_their_driver_is_killed(start, tmp_path):
    run = start("gamma-sweep", tmp_path / "results", cluster=SLURM, cells=[(LATE_CELL, "pause")])
    run.paused()
    run.driver.kill()
    until(lambda: not jobs())


def test_a_job_that_reaches_its_walltime_is_replaced(tmp_path):
    cell = partial(hang_once, tmp_path / "job")
    ((first, second),) = outcomes([cell], tmp_path, **SLURM, walltime="00:01:00")
    assert first != second
    assert "JobState=TIMEOUT" in subprocess.check_output(
        ["scontrol", "show", "job", first], text=True
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"queue": "absent"}, "slurm refused the job: .*invalid partition"),
        ({"prologue": ["echo no such module; exit"]}, "3 jobs in a row .* ends: no such module"),
        ({"queue": "closed", "wait": 11}, "waiting for slurm to start a job"),
    ],
)
def test_workers_that_will_not_come_are_reported(tmp_path, capfd, settings, message):
    with pytest.raises(InputError, match=message):
        outcomes([os.getpid], tmp_path, **SLURM, **settings)
    if "wait" in settings:
        assert "s so far" in capfd.readouterr().err
