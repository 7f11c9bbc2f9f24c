"""What a worker is asked to run."""

import importlib
import os
import pickle
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from gamma_core.fingerprint import package_digest

# The libraries read these when they load. Parallelism is across cells.
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}

# What must be equal on the driver and a worker for a cell's key to stand for its content. It is
# taken on import, so that it describes the code in memory even if the files change later.
IDENTITY = {
    "gamma-core source": package_digest()[:12],
    "numpy": version("numpy"),
    "numba": version("numba"),
}


def admit(identity: dict[str, str], folder: str, modules: list[str]) -> str | None:
    """Make this worker ready, or say why it cannot serve a driver with this code and folder."""
    for part, own in IDENTITY.items():
        if own != identity.get(part):
            return f"its {part} ({own}) differs from the driver's ({identity.get(part)})"
    if not Path(folder).is_dir():
        return f"it cannot see {folder}, which must be on a shared file system"
    for module in modules:
        importlib.import_module(module)
    if not ONE_THREAD.items() <= os.environ.items():  # someone else started this worker
        import numba
        import threadpoolctl

        numba.set_num_threads(1)
        threadpoolctl.threadpool_limits(1)
    return None


class Reply(NamedTuple):
    """What came of a call: its value and the seconds that it took, or its error."""

    value: Any = None
    seconds: float = 0
    error: str | None = None
    errno: int | None = None

    @classmethod
    def of(cls, error: BaseException) -> "Reply":
        return cls(error=f"{type(error).__name__}: {error}", errno=getattr(error, "errno", None))


def answer(call: bytes) -> bytes:
    """Make a pickled call, and pickle the `Reply`. Dask would search lists for tasks."""
    started = time.perf_counter()
    try:
        return pickle.dumps(Reply(pickle.loads(call)(), time.perf_counter() - started))
    except (Exception, SystemExit) as error:
        return pickle.dumps(Reply.of(error))
