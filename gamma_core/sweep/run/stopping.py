"""Stopping a run promptly, and telling its driver why it stopped.

Left alone, Snakemake answers a signal by waiting for the current job, which may take a day.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

from gamma_core.guard import INTERRUPTED
from gamma_core.sweep.store.folder import read_json, write_json


def relay_signals(scratch: Path) -> None:
    """In the driver: make SIGINT and SIGTERM reach every step, as Ctrl-C in a terminal does."""

    def relay(*_: object) -> None:
        import psutil

        record_stop(scratch, INTERRUPTED)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.send_signal(signal.SIGINT)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, relay)


def interrupt_once() -> None:
    """In a step: let the first Ctrl-C close the cluster, undisturbed by its relayed copy."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def end_with_parent() -> None:
    """In a step's helper process: end quietly on Ctrl-C, and never outlive the step."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()  # type: ignore[func-returns-value]


def record_stop(scratch: Path, status: object) -> None:
    """Snakemake reports only that a job failed. This adds that the user already knows why."""
    with suppress(OSError):
        write_json(scratch / "stopped.json", {"status": status})


def recorded_stop(scratch: Path) -> int | None:
    return read_json(scratch / "stopped.json").get("status")
