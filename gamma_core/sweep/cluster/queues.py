"""Workers as jobs on Slurm, PBS, SGE or LSF. dask-jobqueue writes and submits the scripts.

Its adaptive scaling learns of jobs only through their workers, so it would wait for ever on a job
that fails before connecting. Here the queue's own listing says which jobs are left.
"""

import asyncio
import getpass
import math
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Security

from gamma_core.errors import InputError
from gamma_core.sweep.cluster.remote import ONE_THREAD
from gamma_core.sweep.cluster.scheduler import HTTP_ADDRESS, LOOPBACK, DaskPool, own_scheduler
from gamma_core.sweep.cluster.settings import ClusterSettings


class _Queue(NamedTuple):
    submit: str
    listing: str  # takes a user, and starts a line with the id of each unfinished job
    account: str  # dask-jobqueue's name for it


_QUEUES = {
    "slurm": _Queue("sbatch", "squeue --all --noheader --format=%i --user", "account"),
    "pbs": _Queue("qsub", "qstat -u", "account"),
    "sge": _Queue("qsub", "qstat -u", "project"),
    "lsf": _Queue("bsub", "bjobs -w -u", "project"),
}
_FALSE_STARTS = 3  # in a row in one slot, before giving up
_LISTING_SECONDS = (2, 60)  # the pause between listings grows from one to the other


@dataclass
class _Slot:
    """A place for one job, and then for its replacements, which share its log."""

    log: Path
    job: Any = None
    false_starts: int = 0


class QueuePool(DaskPool):
    def __init__(self, client: Any, settings: ClusterSettings, scratch: Path, slots: list[_Slot]):
        super().__init__(client)
        self.settings, self.scratch, self.slots, self.submitted = settings, scratch, slots, 0
        self.connected: set[str] = set()
        self.next_listing, self.pause = 0.0, float(_LISTING_SECONDS[0])

    def maintain(self, connected: set[str], wanted: int) -> None:
        jobs = {_job_name(worker) for worker in connected}
        if jobs != self.connected:
            self.connected, self.pause, self.next_listing = jobs, _LISTING_SECONDS[0], 0
        absent = []
        for slot in self.slots:
            if slot.job and slot.job.name in jobs:
                slot.false_starts = 0
            elif slot.job:
                absent.append(slot)
        if absent and time.monotonic() > self.next_listing:
            self._forget_ended(absent)
            self.next_listing = time.monotonic() + self.pause
            self.pause = min(self.pause * 1.2, _LISTING_SECONDS[1])
        free = [slot for slot in self.slots if slot.job is None]
        lacking = math.ceil(wanted / self.settings.cores) - (len(self.slots) - len(free))
        if free and lacking > 0:
            self._submit(free[0])  # one at a time: the workers already here need feeding

    def awaited(self) -> str:
        ids = ", ".join(str(slot.job.job_id) for slot in self.slots[:5] if slot.job)
        return f"{self.settings.kind} to start a job ({ids}); logs go to {self.slots[0].log.parent}"

    def dismiss(self, worker: str) -> str:
        super().dismiss(worker)
        return "its worker died, or its job was cancelled or ran out of time or memory"

    def cancel_all(self) -> None:
        for slot in self.slots:
            if slot.job:
                asyncio.run(slot.job.close())

    def _submit(self, slot: _Slot) -> None:
        name = f"job{self.submitted}"
        job = make_job(self.settings, self.address, name, self.scratch, slot.log)
        slot.job, self.submitted = job, self.submitted + 1
        slot.false_starts += 1  # until one of its workers connects
        try:
            asyncio.run(job.start())
        except RuntimeError as error:
            reason = " ".join(str(error).rpartition("stderr:")[2].split())
            raise InputError(f"cluster: {self.settings.kind} refused the job: {reason}") from error

    def _forget_ended(self, slots: list[_Slot]) -> None:
        command = [*_QUEUES[self.settings.kind].listing.split(), getpass.getuser()]
        listing = subprocess.run(command, capture_output=True, text=True, check=False)
        if listing.returncode:  # a busy controller says nothing about our jobs
            return
        unfinished = set(re.findall(r"^\s*(\d+)", listing.stdout, re.MULTILINE))
        for slot in slots:
            if slot.job and slot.job.job_id not in unfinished:
                asyncio.run(slot.job.close())  # so that a wrong listing cannot leak a job
                slot.job = None
                if slot.false_starts >= _FALSE_STARTS and not self.connected:
                    raise InputError(
                        f"cluster: {slot.false_starts} jobs in a row ended before their workers "
                        f"connected; {_last_words(slot.log)}"
                    )


@contextmanager
def queue_pool(settings: ClusterSettings, scratch: Path) -> Iterator[DaskPool]:
    submit = _QUEUES[settings.kind].submit
    if not shutil.which(submit):
        raise InputError(f"cluster: kind is {settings.kind}, but this machine has no `{submit}`")
    security = Security.temporary()
    (scratch / "tls.pem").write_text(security.tls_worker_cert)
    (scratch / "tls.key").write_text(security.tls_worker_key)
    logs = scratch.parent / "logs"
    logs.mkdir(exist_ok=True)
    jobs = math.ceil(settings.worker_count() / settings.cores)
    slots = [_Slot(logs / f"job-{number}.log") for number in range(jobs)]
    for slot in slots:
        slot.log.unlink(missing_ok=True)
    where = (
        {"interface": settings.interface}
        if settings.interface
        else {"host": settings.host or socket.gethostname()}
    )
    with own_scheduler(security, scratch, **where) as client:
        pool = QueuePool(client, settings, scratch, slots)
        try:
            yield pool
        finally:
            pool.cancel_all()


def make_job(settings: ClusterSettings, scheduler: str, name: str, keys: Path, log: Path) -> Any:
    """One job, not yet submitted, that runs `settings.cores` workers with the keys in `keys`."""
    from dask_jobqueue import lsf, pbs, sge, slurm

    jobs = {"slurm": slurm.SLURMJob, "pbs": pbs.PBSJob, "sge": sge.SGEJob, "lsf": lsf.LSFJob}
    options: dict[str, Any] = {_QUEUES[settings.kind].account: settings.account}
    options["walltime"] = settings.walltime
    if settings.kind == "lsf":
        hours, minutes, seconds = map(int, settings.walltime.split(":"))
        options["walltime"] = str(60 * hours + minutes + (seconds > 0))
        options["use_stdin"] = True
    arguments = ["--tls-ca-file", keys / "tls.pem", "--tls-cert", keys / "tls.pem"]
    arguments += ["--tls-key", keys / "tls.key", "--memory-limit", "0"]
    arguments += ["--no-dashboard", "--dashboard-address", HTTP_ADDRESS]
    if scheduler.startswith(f"tls://{LOOPBACK}:") and not settings.interface:
        arguments += ["--host", LOOPBACK]  # or they would listen on every interface
    return jobs[settings.kind](
        scheduler,
        name=name,
        job_name="gamma-sweep",
        cores=settings.cores,
        processes=settings.cores,
        memory=settings.memory,
        queue=settings.queue,
        interface=settings.interface,
        protocol="tls://",
        death_timeout=60,
        # dask-jobqueue quotes nothing, and a header cannot hold every path: the script redirects.
        python=shlex.quote(sys.executable),
        worker_extra_args=[shlex.quote(str(argument)) for argument in arguments],
        job_extra_directives=["-o /dev/null", "-e /dev/null", *settings.directives],
        job_script_prologue=[
            f"exec >>{shlex.quote(str(log))} 2>&1",
            *settings.prologue,
            "export " + " ".join(f"{variable}={value}" for variable, value in ONE_THREAD.items()),
        ],
        **options,
    )


def _job_name(worker: str) -> str:
    """Dask names the workers of a job with several `job7-0`, `job7-1` and so on."""
    return worker.partition("-")[0]


def _last_words(log: Path) -> str:
    if not log.exists():
        return f"none wrote {log}: were they cancelled, or is that folder not shared?"
    lines = log.read_text(errors="replace").splitlines()
    lines = [line for line in lines if line.strip() and " - INFO - " not in line]  # Dask's chatter
    return f"{log} ends: {lines[-1] if lines else '(empty)'}"
