"""Writing cubes to the Zarr store, with where they came from."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from gamma_core import __version__
from gamma_core.fingerprint import digest, package_digest
from gamma_core.sweep.estimators import training_digest
from gamma_core.sweep.plan.cells import plan_of
from gamma_core.sweep.run.state import Run
from gamma_core.sweep.store.assembly import assemble
from gamma_core.sweep.store.folder import FORMAT_VERSION, cube_checksum
from gamma_core.sweep.store.packs import CellCache
from gamma_core.sweep.store.swap import next_cube

CHUNK_BYTES = 32 << 20  # large, since HPC quotas count files
LIBRARIES = "numpy numba llvmlite scipy scikit-learn pandas xarray zarr dask snakemake"


def write_cubes(run: Run, sweeps: list[str]) -> None:
    """Replace these sweeps' groups, all at once. The folder's other sweeps stay."""
    folder = run.folder
    cache, causes = CellCache(folder.cells), folder.read_failures()
    with next_cube(folder, without=sweeps) as store:
        for name in sweeps:
            cells = run.cells(name)
            cube = assemble(run.sweep(name), cells, cache, causes)
            attrs = cube.attrs = _provenance(run, name) | {
                "plan": digest(plan_of(cells, run.dataset_ids(name))),
                "failed_cells": int((cube["status"] != "done").sum()),
            }
            codecs = ZstdCodec(), Crc32cCodec()
            encoding = {
                k: {"chunks": _chunks(cube[k]), "compressors": codecs} for k in cube.variables
            }
            cube.to_zarr(store, group=name, mode="w", consolidated=False, encoding=encoding)
            zarr.open_group(store / name).attrs["checksum"] = cube_checksum(store / name, attrs)


def _chunks(variable: xr.DataArray) -> tuple[int, ...]:
    """Whole trailing dimensions, and as much of the leading ones as fits in a chunk."""
    room = CHUNK_BYTES // variable.dtype.itemsize
    chunks = []
    for size in reversed(variable.shape):
        chunks.append(max(1, min(size, room)))
        room //= max(size, 1)
    return tuple(reversed(chunks))


def _provenance(run: Run, name: str) -> dict[str, Any]:
    """Nested values are JSON text, so that a cube can also be saved as netCDF."""
    declared, sweep, summaries = run.entries[name].declared, run.sweep(name), run.summaries(name)
    nested = {
        "axes": list(sweep.grid),
        "data_axes": list(sweep.data_grid),
        "config": run.config.definition(declared),
        "versions": {"python": platform.python_version(), "gamma-core": __version__}
        | {n: version(n) for n in LIBRARIES.split()},
        "data_hashes": {
            label: digest(summaries[id].digests[: sweep.replicates])
            for label, id in run.dataset_ids(name).items()
        },
        "training_hashes": {model: training_digest(model) for model in sweep.models},
    }
    return {
        "format_version": FORMAT_VERSION,
        "sweep": name,
        "declared": declared,
        "source": run.label,
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "code_hash": package_digest(),
        "digest": run.cube_digest(name),
    } | {key: json.dumps(value) for key, value in nested.items()}
