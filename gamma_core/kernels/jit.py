"""Compiler options and the disk cache, for every kernel."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import get_host_cpu_features

from gamma_core.fingerprint import source_digest

F = TypeVar("F", bound=Callable[..., Any])

_FEATURES = numba.config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)

# No fastmath: results must not depend on the CPU's vector width.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile an entry point that Python calls, and cache it on disk.

    numba's own cache goes stale when a helper in another file changes, so the folder is named by
    a digest of the kernel's module and all that it imports.
    """
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root() / source_digest(function.__module__))
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: F) -> F:
    """A helper for hot loops: always inlined, and counting no references, so it cannot allocate."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(F, numba.njit(**options)(function))


@cache
def _cache_root() -> Path:
    """A folder on this node, since numba takes no lock, and private, since it holds code."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    user = os.getuid() if hasattr(os, "getuid") else 0
    root = Path(tempfile.gettempdir()) / f"gamma-core-kernels-{user}"
    root.mkdir(mode=0o700, exist_ok=True)
    return root if root.lstat().st_uid == user else Path(tempfile.mkdtemp())
