"""Replace the cube in one step.

xarray finds a group through the metadata at the store's root, so a group and the root must change
together: the whole store is built aside and then exchanged.
"""

import ctypes
import shutil
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zarr

from gamma_core.sweep.store.folder import Folder

AT_FDCWD, RENAME_EXCHANGE = -100, 2


@contextmanager
def next_cube(folder: Folder, without: Collection[str]) -> Iterator[Path]:
    """A copy of the store less some sweeps, which replaces the store if the block succeeds."""
    if folder.readable_cube != folder.cube:
        folder.last_cube.rename(folder.cube)
    _clear(folder)
    try:
        zarr.create_group(folder.next_cube, zarr_format=3)
        for kept in folder.cube.glob("*"):
            if kept.name not in (*without, "zarr.json"):
                copy = shutil.copytree if kept.is_dir() else shutil.copy2
                copy(kept, folder.next_cube / kept.name)
        yield folder.next_cube
        # Zarr warns that consolidation is not in its specification, and of users' files. Another
        # config's damaged cube must not stop this one: readers then do without the summary.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, KeyError, TypeError):
            zarr.consolidate_metadata(folder.next_cube)
        if not _exchange(folder.next_cube, folder.cube):
            if folder.cube.exists():
                folder.cube.rename(folder.last_cube)
            folder.next_cube.rename(folder.cube)
    finally:
        _clear(folder)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically. Only Linux can, and not on every disk (NFS cannot)."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE
    return rename is not None and rename(*arguments) == 0


def _clear(folder: Folder) -> None:
    for leftover in {folder.next_cube, folder.last_cube} - {folder.readable_cube}:
        shutil.rmtree(leftover, ignore_errors=True)
