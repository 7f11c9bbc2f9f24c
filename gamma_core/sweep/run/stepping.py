"""Taking a run's steps, each in a process of its own that starts with its imports done."""

import atexit
import os
import pickle
import threading
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from gamma_core.files import cache_folder
from gamma_core.sweep.cluster.forkserver import ForkServer

_STEPS = "gamma_core.sweep.run.steps"
_NETS = ("numba", "sklearn.base", "gamma_core.storage", "gamma_core.kernels.cache:load_compiler")
# What each step imports. Large ones are listed apart, so that an order never waits long.
IMPORTS = {
    "datasets": (_STEPS, "gamma_core.datasets.building"),
    "train": (
        _STEPS,
        *_NETS,
        "gamma_core.models.som",
        "gamma_core.models.neural_gas",
        "gamma_core.sweep.measures.reference",
        "gamma_core.sweep.run.train",
        "gamma_core.sweep.cluster.dispatch",
        "gamma_core.sweep.run.worker",
    ),
    "task": (_STEPS, *_NETS, "pandas", "scipy.signal", "gamma_core.models.neural_gas"),
    "cube": (_STEPS, "xarray", "zarr", "dask.array", "gamma_core.sweep.store.cube"),
    "figures": (
        _STEPS,
        *_NETS,
        "xarray",
        "zarr",
        "matplotlib.figure",
        "matplotlib.backends.backend_pdf",
        "fontTools.subset",
        "gamma_core.plot.font:font_families",
        "gamma_core.report.figures",
    ),
    "report": (_STEPS, "gamma_core.report.findings", "gamma_core.report.page"),
}
_servers: list[ForkServer] = []
_lock = threading.Lock()


def server() -> ForkServer:
    """This process's own, started on the first call."""
    with _lock:
        if not _servers:
            if cache_folder().name != "gamma-core":  # Snakemake and matplotlib keep caches too
                os.environ["XDG_CACHE_HOME"] = os.environ["MPLCONFIGDIR"] = str(cache_folder())
            _servers.append(ForkServer())
            atexit.register(finish)
    return _servers[0]


def expect(*steps: str) -> None:
    for step in steps:
        server().expect(IMPORTS[step.partition("-")[0]])


def take(root: Path, cores: int, *step: str) -> int:
    """Returns the step's exit status. It speaks to the user itself."""
    name = "-".join(step)
    with server().start(name, IMPORTS[step[0]]) as calls:
        calls.send_bytes(pickle.dumps(partial(_enter, root, cores, *step)))
        try:
            reply = calls.recv()
        except EOFError:
            return server().kill(name) or 1
    return 1 if reply.error else reply.value


def finish() -> None:
    """Once no step is running."""
    while _servers:
        _servers.pop().close()


def _enter(*arguments: object) -> int:
    return resolve_name(f"{_STEPS}:main")(*arguments)
