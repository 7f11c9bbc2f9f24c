"""The linear algebra of the signal's metric.

BLAS and LAPACK round differently on each CPU, and training amplifies a last bit into another map,
so these few sums are done here in one fixed order.
"""

import numpy as np
from numpy.typing import NDArray

from gamma_core.kernels.jit import inline, kernel
from gamma_core.kernels.simd.access import Pointer, address

Floats = NDArray[np.float64]


@inline
def add_multiple(total: Pointer, factor: float, row: Pointer, size: int) -> None:
    for j in range(size):
        total[j] += factor * row[j]


@inline
def project(row: Pointer, matrix: Floats, out: Pointer) -> None:
    """out = row @ matrix."""
    rows, columns = matrix.shape
    for j in range(columns):
        out[j] = 0
    for i in range(rows):
        add_multiple(out, row[i], address(matrix, i * columns), columns)


@kernel
def product(left: Floats, right: Floats) -> Floats:
    """left @ right."""
    out = np.empty((len(left), right.shape[1]))
    for i in range(len(left)):
        project(address(left, i * left.shape[1]), right, address(out, i * out.shape[1]))
    return out


@kernel
def cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """The upper factor U of a positive definite matrix UᵀU, and the inverse of Uᵀ."""
    size = len(matrix)
    both = np.zeros((size, 2 * size))
    for i in range(size):
        both[i, size + i] = 1
        for j in range(size):
            both[i, j] = matrix[i, j]
    upper, inverse = np.zeros((size, size)), np.zeros((size, size))
    for i in range(size):
        row = address(both, i * 2 * size)
        for k in range(i):
            add_multiple(row, -both[k, i], address(both, k * 2 * size), 2 * size)
        root = np.sqrt(row[i])
        for j in range(2 * size):
            row[j] /= root
        for j in range(size):
            upper[i, j], inverse[i, j] = row[j] if j >= i else 0, row[size + j]
    return upper, inverse
