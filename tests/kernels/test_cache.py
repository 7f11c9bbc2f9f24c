"""Compiled kernels on disk, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from gamma_core.kernels.jit import kernel
import helpers

@kernel
def answer():
    return helpers.number()
"""
CALL = "from mine import answer; print(answer(), len(answer.stats.cache_misses))"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "mine.py").write_text(KERNEL)

    def start(number=1, **variables):
        helper = f"import numba\n@numba.njit\ndef number():\n    return {number}\n"
        (tmp_path / "helpers.py").write_text(helper)
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables
        env.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, "-B", "-c", CALL]
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return start


def said(process):
    """The kernel's answer, and how often it was compiled."""
    return tuple(map(int, process.communicate()[0].split()))


def test_a_kernel_compiles_once_until_a_helper_changes_or_its_entry_is_damaged(start, tmp_path):
    assert sorted(map(said, [start(), start()])) == [(1, 0), (1, 1)]
    assert said(start(2)) == (2, 1)
    for entry in tmp_path.rglob("*.nb[ci]"):
        os.truncate(entry, 20)
    (tmp_path / "cache" / "gamma-core" / "kernels" / "stray").touch()
    assert said(start(2)) == (2, 1)
    assert said(start(2)) == (2, 0)


def test_a_home_that_cannot_be_written_is_done_without(start, tmp_path):
    nowhere = {"XDG_CACHE_HOME": "", "HOME": str(tmp_path / "mine.py"), "TMPDIR": str(tmp_path)}
    assert said(start(**nowhere)) == (1, 1)
    assert said(start(**nowhere)) == (1, 0)
