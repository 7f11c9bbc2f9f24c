"""Compiled kernels on disk: kept until their code changes, and compiled once on a machine."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from gamma_core.files import cache_folder
from gamma_core.fingerprint import Site, code_digest


def keep_on_disk(dispatcher: Any) -> None:
    """Cache a numba function from its first call on.

    numba's own cache goes stale when a helper in another file changes, and takes no lock. So the
    folder is named by a digest of all the code that the kernel reaches, and is locked.
    """
    function, compile_for = dispatcher.py_func, dispatcher.compile
    # Taken now, so that it describes the code in memory even if a file is edited later.
    code = code_digest(Site(function.__module__, function.__code__.co_firstlineno))

    def compile_once(signature: Any) -> Any:
        from filelock import FileLock

        with global_compiler_lock:
            folder = _folder(dispatcher, f"{function.__name__}-{code}")
            with FileLock(folder.with_suffix(".lock")):
                try:
                    return compile_for(signature)
                except numba.NumbaError:
                    raise
                except Exception:  # a damaged entry can fail in any way as it is unpickled
                    shutil.rmtree(folder, ignore_errors=True)
                    return compile_for(signature)

    dispatcher.compile = compile_once


@cache
def _folder(dispatcher: Any, name: str) -> Path:
    theirs = numba.config.CACHE_DIR
    folder = Path(theirs or cache_folder() / "kernels", name)
    if folder.is_file():
        folder.unlink()
    numba.config.CACHE_DIR = str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = theirs
    return folder


def load_compiler() -> None:
    """Do now what numba would on its first call, so that processes forked later need not."""
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()
