"""Work for the dispatcher's tests, in a module that workers can import."""

import asyncio
import os
import signal
import ssl
import sys
import threading
from pathlib import Path

import pytest

from gamma_core.sweep.cluster.dispatch import Failure, run_cells
from gamma_core.sweep.cluster.settings import ClusterSettings

ROOT = Path(__file__).parents[3]


def perform(batch):
    return [task() for task in batch]


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def crash_once(marker):
    if not marker.exists():
        marker.touch()
        crash()
    return "survived"


def hang(marker):
    marker.touch()
    threading.Event().wait()


def hang_once(marker):
    """Never return in the first job; in the next, return the ids of both."""
    job = os.environ["SLURM_JOB_ID"]
    if not marker.exists():
        marker.write_text(job)
        threading.Event().wait()
    return marker.read_text(), job


def thread_counts():
    import numba
    from threadpoolctl import threadpool_info

    return {numba.get_num_threads(), *(library["num_threads"] for library in threadpool_info())}


def is_loaded(module):
    return module in sys.modules


def scheduler_address():
    from distributed import get_worker

    return get_worker().scheduler.address


def assert_needs_the_runs_key(address):
    """A client that encrypts, but has no certificate to show, gets no answer."""
    from distributed import connect

    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    assert address.startswith("tls://127.0.0.1:")
    with pytest.raises(OSError):  # noqa: PT011
        asyncio.run(connect(address, timeout=5, ssl_context=anonymous))


def outcomes(tasks, folder, modules=(), **settings):
    """Run callables as cells; return each one's value or Failure, in order."""
    found = {}
    position = {id(task): index for index, task in enumerate(tasks)}

    def on_done(batch, outcome):
        values = [outcome] if isinstance(outcome, Failure) else outcome
        for task, value in zip(batch, values, strict=True):
            assert position[id(task)] not in found
            found[position[id(task)]] = value

    costs = [0.01] * len(tasks)
    settings = ClusterSettings(**settings)
    run_cells(tasks, costs, perform, settings, on_done, folder=folder, modules=modules)
    return [found[index] for index in range(len(tasks))]
