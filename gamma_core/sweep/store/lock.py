"""One run at a time in a results folder, and no step that outlives its run.

These are the operating system's locks, which end with their process: a killed run leaves nothing
to unlock. The driver holds `folder` and `run-<token>`, and each of its steps a `step-<token>`.
"""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gamma_core.errors import InputError

_RUN_VARIABLE = "GAMMA_CORE_RUN"  # how steps learn their driver's lock
_ORPHAN_SECONDS = 60
_held: dict[Path, ExitStack] = {}


def hold(results_folder: Path | str) -> ExitStack:
    """Take the folder for this process, or raise InputError if another run has it.

    It is held until the returned context ends or, if that is never entered, until the process
    does. Holding it again in the same process does nothing.
    """
    locks = _locks(results_folder)
    if locks in _held:
        return ExitStack()
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(locks / "folder", timeout=0))
            for leftover in [*locks.glob("run-*"), *locks.glob("step-*")]:
                with FileLock(leftover, timeout=_ORPHAN_SECONDS):  # a killed run's steps are ending
                    leftover.unlink(missing_ok=True)
        except Timeout:
            raise InputError(
                f"another run is using {locks.parent}; let it end, or choose another folder"
            ) from None
        os.environ[_RUN_VARIABLE] = stack.enter_context(_own_lock(locks, "run"))
        stack.callback(os.environ.pop, _RUN_VARIABLE, None)
        stack.callback(_held.pop, locks)
        _held[locks] = stack.pop_all()
    return _held[locks]


def run_lock() -> str:
    """The lock by which steps know this driver, once it holds a folder."""
    return os.environ[_RUN_VARIABLE]


@contextmanager
def as_step(results_folder: Path | str, driver: str = "") -> Iterator[None]:
    """Work in the folder for the process that holds it and started this one, and end when it does.

    The next run waits for this process to be gone. With no such driver, this is `hold`.
    `driver` is its lock, for a queue that does not pass the environment on.
    """
    locks = _locks(results_folder)
    run = Path(os.environ.get(_RUN_VARIABLE, driver))
    if run.parent != locks or locks in _held:
        with hold(results_folder):
            yield
        return
    with _own_lock(locks, "step"):
        _exit_once_free(run, timeout=0)  # the driver may have died while this process started
        threading.Thread(target=_exit_once_free, args=(run, -1), daemon=True).start()
        yield


def _exit_once_free(run: Path, timeout: float) -> None:
    try:
        with FileLock(run, timeout=timeout):
            os._exit(1)
    except Timeout:
        return


def _locks(results_folder: Path | str) -> Path:
    locks = Path(results_folder).resolve() / ".locks"
    locks.mkdir(parents=True, exist_ok=True)
    return locks


@contextmanager
def _own_lock(locks: Path, role: str) -> Iterator[str]:
    path = locks / f"{role}-{secrets.token_hex(8)}"
    try:
        with FileLock(path):
            yield str(path)
    finally:
        path.unlink(missing_ok=True)
