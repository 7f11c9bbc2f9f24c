"""What a worker is asked to run. Arguments and results travel as plain strings and bytes."""

import importlib
import pickle
import time
from importlib.metadata import version
from pathlib import Path

from gamma_core.fingerprint import source_digest

# BLAS and OpenMP read these when they load. Parallelism is across cells.
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}

_PACKAGES = ("datasets", "kernels", "metrics", "models", "sweep")


def code_identity() -> dict[str, str]:
    """What must be equal on the driver and a worker for a cell's key to mean its content."""
    root = Path(__file__).parents[2]
    modules = sorted(
        ".".join([root.name, *path.relative_to(root).with_suffix("").parts])
        for package in _PACKAGES
        for path in (root / package).rglob("[a-z]*.py")
    )
    source = source_digest(*modules, without=("gamma_core.plot", "gamma_core.report"))
    return {"gamma-core source": source, "numpy": version("numpy"), "numba": version("numba")}


def admit(identity: dict[str, str], folder: str, modules: list[str]) -> str | None:
    """Make this worker ready, or say why it cannot serve a driver with this code and folder."""
    from threadpoolctl import threadpool_limits

    for part, own in code_identity().items():
        if own != identity.get(part):
            return f"its {part} ({own}) differs from the driver's ({identity.get(part)})"
    if not Path(folder).is_dir():
        return f"it cannot see {folder}, which must be on a shared file system"
    for module in modules:
        importlib.import_module(module)
    threadpool_limits(1)  # for workers that someone else started
    return None


def run_batch(call: bytes) -> tuple[bytes, float]:
    """Run a pickled function on its pickled batch; return the result and the seconds taken.

    Dask would search lists for tasks item by item, and rebuild their classes on the scheduler.
    """
    started = time.perf_counter()
    work, batch = pickle.loads(call)
    return pickle.dumps(work(batch)), time.perf_counter() - started
