import platform

import numba
import numpy as np
import pytest

from gamma_core.kernels.simd.access import load, store
from gamma_core.kernels.simd.vector import compress

FILLER = 7


def compress_rows(keys, bound, out):
    for first in range(0, keys.size, 16):
        tile = load(keys, first, 16)
        store(out, first, compress(tile, tile <= bound, FILLER))


def every_mask():
    """65,536 rows of distinct keys, in which each choice of lanes lies under 1000 once."""
    dropped = np.arange(2**16)[:, None] >> np.arange(16) & 1
    return (100 + np.arange(16) + 1000 * dropped).astype(np.uint32)


@pytest.mark.parametrize("machine", [platform.machine(), "aarch64", "arm64", "ppc64le"])
def test_compress_is_right_everywhere_and_uses_llvms_own_on_x86_alone(machine, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    keys = every_mask()
    out = np.zeros_like(keys)
    compiled = numba.njit(compress_rows)
    compiled(keys, 1000, out)

    in_order = np.sort(keys, axis=1)
    np.testing.assert_array_equal(out, np.where(in_order <= 1000, in_order, FILLER))
    (code,) = compiled.inspect_llvm().values()
    assert ("llvm.experimental.vector.compress" in code) == (machine == "x86_64")
