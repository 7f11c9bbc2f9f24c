"""Which code and which libraries made a result."""

import hashlib
import platform
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
LIBRARIES = "gamma-core numpy numba llvmlite scipy scikit-learn pandas xarray zarr dask snakemake"


@cache
def package_digest() -> str:
    """A hash of all source and templates. It dates cubes and figures, which are cheap to redo."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix == ".py" or path.parent.name == "templates":
            digest.update(f"{path.relative_to(PACKAGE)}\0{path.read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:32]


def versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES.split()}
