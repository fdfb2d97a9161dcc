"""Restate a ridge problem that has more columns than rows with about as many columns as rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Integers, back_substitute, lengths, triangle

_FAINT = 1e4  # a column this many times as long as its √ridge would lose digits in the change of basis


@dataclass(frozen=True, eq=False)
class RowSpace:
    """The problem ½|Aw − t|² + ½ Σ ridge·w², on the few directions of w that can change Aw.

    With v = √ridge·w the penalty is ½|v|², so the best v lies in the row space of A/√ridge. A point here holds the
    coefficients of the `plain` columns, then v's coordinates in an orthonormal basis of the others' row space.
    """

    matrix: Floats
    ridge: Floats
    plain: Integers  # A's columns with no ridge, and the few with a faint one
    ridged: Integers  # the others, in the order of the basis's rows
    roots: Floats  # √ridge of those
    basis: Floats

    @classmethod
    def of(cls, matrix: Floats, ridge: Floats) -> "RowSpace":
        ridged = np.flatnonzero(ridge)
        sizes = lengths(matrix)[ridged] / np.sqrt(ridge[ridged])
        # Householder's QR keeps the digits of short rows only if the long ones come first.
        ridged = ridged[np.argsort(-sizes, kind="stable")]
        faint = min(int(np.count_nonzero(sizes > _FAINT)), len(matrix))
        plain = np.concatenate([np.flatnonzero(ridge == 0), ridged[:faint]])
        ridged = ridged[faint:]
        roots = np.sqrt(ridge[ridged])
        rows = matrix.take(ridged, axis=1)
        rows /= roots
        basis, upper = orthogonal_factors(rows.T)
        reduced = np.column_stack([matrix[:, plain], upper.T])
        reduced_ridge = np.concatenate([ridge[plain], np.ones(len(upper))])
        return cls(reduced, reduced_ridge, plain, ridged, roots, basis)

    def expanded(self, point: Floats) -> Floats:
        """The w that a point stands for."""
        w = np.empty(len(self.plain) + len(self.ridged))
        w[self.plain] = point[: len(self.plain)]
        w[self.ridged] = self.basis @ point[len(self.plain) :] / self.roots
        return w

    def solve(self, gradient: Floats) -> Floats:
        """H⁻¹·gradient for the Hessian H = AᵀA + diag(ridge). Outside the row space, only the ridge curves."""
        scaled = gradient[self.ridged] / self.roots
        along = scaled @ self.basis
        halfway = back_substitute(self._upper, np.concatenate([gradient[self.plain], along]), transposed=True)
        point = back_substitute(self._upper, halfway)
        point[len(self.plain) :] -= along
        w = self.expanded(point)
        w[self.ridged] += scaled / self.roots
        return w

    @property
    def stacked(self) -> Floats:
        """The matrix with the ridge as extra rows."""
        return np.vstack([self.matrix, np.diag(np.sqrt(self.ridge))])

    @cached_property
    def _upper(self) -> Floats:
        return triangle(self.stacked)


def orthogonal_factors(columns: Floats) -> tuple[Floats, Floats]:
    """Q and R of columns = QR, with as few columns in Q as will do. Overwrites its argument."""
    from scipy.linalg import lapack

    height, width = columns.shape
    rank = min(height, width)
    if not rank:
        return np.zeros((height, 0)), np.zeros((0, width))
    packed, reflectors = lapack.dgeqrf(columns, lwork=64 * width, overwrite_a=True)[:2]
    upper = np.triu(packed[:rank])
    return lapack.dorgqr(packed[:, :rank], reflectors, lwork=64 * width, overwrite_a=True)[0], upper
