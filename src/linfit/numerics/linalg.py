"""Dense factorisations, of a matrix or of each in a stack.

NumPy serves stacks and small matrices. Larger ones go to SciPy's LAPACK, which is quicker but slow to load.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]  # always float64, but NumPy's own types often forget that
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
EPSILON = float(np.finfo(float).eps)
_SMALL_CELLS = 1 << 15
_SMALL_ROWS = 32


def triangle(rows: Floats, overwrite: bool = False) -> Floats:
    """R of rows = QR: upper trapezoidal, with no more rows than columns. Releases the GIL."""
    if rows.ndim > 2 or 0 < rows.size <= _SMALL_CELLS:
        return np.asarray(np.linalg.qr(rows, mode="r"))
    height, width = rows.shape
    if not rows.size:
        return np.zeros((0, width))
    packed = _lapack().dgeqrf(rows, lwork=64 * width, overwrite_a=overwrite)[0]
    upper: Floats = np.triu(packed[: min(height, width)])
    return upper


def extended(upper: Floats, rows: Floats, triangular: bool) -> Floats:
    """R of a square triangle stacked on more rows, with no work spent on their zeros."""
    block = min(len(upper), 32)
    result: Floats = _lapack().dtpqrt(len(rows) * triangular, block, upper, rows)[0]
    return result


def inverse(upper: Floats) -> Floats:
    """The inverse of a non-singular upper triangular matrix."""
    if upper.ndim > 2 or _is_small(upper):
        return np.linalg.inv(upper)
    result: Floats = _lapack().dtrtri(upper)[0] if upper.size else upper
    return result


def back_substitute(upper: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Solve Ux = right, or Uᵀx = right."""
    if not upper.size:
        return right.copy()
    if upper.ndim > 2:
        return np.linalg.solve(upper.mT if transposed else upper, right[..., None])[..., 0]
    if _is_small(upper) and right.size <= _SMALL_CELLS:  # elimination finds no rows to swap, so it is substitution
        solved = (
            np.linalg.solve(upper.T[::-1, ::-1], right[::-1])[::-1] if transposed else np.linalg.solve(upper, right)
        )
        return np.ascontiguousarray(solved)
    result: Floats = _lapack().dtrtrs(upper, right, trans=int(transposed))[0]
    return result


def lengths(matrix: Floats, axis: int = 0) -> Floats:
    """Euclidean lengths of the columns (axis 0) or rows (axis 1)."""
    result: Floats = np.sqrt(np.einsum("...ij,...ij->...i" if axis else "...ij,...ij->...j", matrix, matrix))
    if not 1e-150 < result.min(initial=1) <= result.max(initial=1) < 1e150:  # the squares may have left the range
        result = np.hypot.reduce(matrix, axis - 2, initial=0)
    return result


def stable_order(codes: Integers) -> Integers:
    """The stable argsort of codes from 0 to 2³¹. Sorting each with its place appended is several times as quick."""
    packed = codes.astype(np.int64) << 32
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def diagonal(matrix: Floats) -> Floats:
    return matrix.diagonal(0, -2, -1)


def times(rows: Floats, matrix: Floats) -> Floats:
    """Each row times the matrix, or times its own matrix of a stack."""
    result: Floats = rows @ matrix if matrix.ndim == 2 else np.einsum("ij,ijk->ik", rows, matrix)
    return result


def square_root(symmetric: Floats) -> Floats:
    """F with FFᵀ equal to a positive semi-definite matrix."""
    values, vectors = np.linalg.eigh(symmetric)
    result: Floats = vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
    return result


def _is_small(upper: Floats) -> bool:
    return len(upper) == upper.shape[1] <= _SMALL_ROWS and bool(upper.diagonal().all())


@cache
def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack


def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """Xᵀ·diag(weights)·X, for weights that are not negative. `dot` releases the GIL, where `@` may hold it."""
    scaled: Floats = np.einsum("ij,i->ij", x, np.sqrt(weights))
    gram: Floats = np.dot(scaled.T, scaled)
    return gram
