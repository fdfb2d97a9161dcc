"""Ridge least squares on a subset of a matrix's columns that changes a few columns at a time."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, qr_delete

from linfit.numerics.linalg import Floats, Integers, inverse, lengths
from linfit.numerics.row_space import RowSpace, orthogonal_factors

_DEPENDENT = 1e-13  # of a column's length: what rounding leaves of it outside a span that holds it
_ORTHOGONAL = 0.5  # a projection that keeps this share of a column's length needs no second pass
_CANCELLED = 1 / 16  # a residual below this share of the target is projected twice
_FACTORED = 4  # columns with a ridge for each row, beyond which the row space is quicker
_REFINEMENTS = 2
_SPARE = -1


class SubsetFit(NamedTuple):
    coefficients: Floats  # in the order of the subset's columns
    residual: Floats  # target − fit, without the rounding errors that large coefficients would put in it


class Subset:
    """Linearly independent columns of a matrix, with a QR factorisation that is updated as they come and go.

    A column with a ridge has a row of its own below the matrix, so it is independent of all others. Since there can be
    far more such columns than rows, only some are factored, and a subset with more is solved in its row space.
    """

    def __init__(self, matrix: Floats, ridge: Floats) -> None:
        self._matrix = matrix
        self._ridge = ridge
        height, width = matrix.shape
        ridged = int(np.count_nonzero(ridge))
        ridge_rows = min(ridged, _FACTORED * height)
        capacity = ridge_rows + min(width - ridged, height)
        self._q = np.zeros((height + ridge_rows, capacity), order="F")
        self._r = np.zeros((capacity, capacity), order="F")
        self._ridge_row_owners: Integers = np.full(ridge_rows, _SPARE)
        self._factored: Integers = np.zeros(0, int)
        self._unfactored: Integers = np.zeros(0, int)

    @property
    def columns(self) -> Integers:
        return np.concatenate([self._factored, self._unfactored])

    def add(self, columns: Integers) -> int:
        """Take these columns in order, up to the first that depends on the others. Return how many were taken."""
        ridged = self._ridge[columns] > 0
        spare_rows = np.flatnonzero(self._ridge_row_owners == _SPARE)
        overflows = ridged & (ridged.cumsum() > len(spare_rows))
        self._unfactored = np.concatenate([self._unfactored, columns[overflows]])
        room = len(self._r) - len(self._factored)
        return int(overflows.sum()) + self._factor(columns[~overflows][:room], spare_rows)

    def remove(self, places: Integers) -> None:
        """Let go of the columns at these ascending places in `columns`."""
        count = len(self._factored)
        self._unfactored = np.delete(self._unfactored, places[places >= count] - count)
        places = places[places < count]
        for place in places[::-1].tolist():
            self._ridge_row_owners[self._ridge_row_owners == self._factored[place]] = _SPARE
            if place < count - 1:
                q, r = qr_delete(self._q[:, :count], self._r[:count, :count], place, 1, "col", True, False)
                self._q[:, : count - 1] = q[:, : count - 1]
                self._r[: count - 1, : count - 1] = r[: count - 1]
            count -= 1
        self._factored = np.delete(self._factored, places)

    def scale_ridge(self, factor: float) -> None:
        """By a factor near 1. Q with its ridge rows scaled is nearly orthogonal, and Cholesky's method mends it."""
        self._ridge = factor * self._ridge
        count = len(self._factored)
        if not count:
            return
        q = self._q[:, :count]
        q[len(self._matrix) :] *= math.sqrt(factor)
        correction = lapack.dpotrf(q.T @ q)[0]
        q[:] = blas.dtrmm(1.0, inverse(correction), q, side=1, overwrite_b=True)
        self._r[:count, :count] = blas.dtrmm(1.0, correction, self._r[:count, :count])

    def combination(self, column: int) -> Floats:
        """The weights with which the subset's columns add up to one that depends on them."""
        along = self._matrix[:, column] @ self._q[: len(self._matrix), : len(self._factored)]
        return np.concatenate([self._solve(along), np.zeros(len(self._unfactored))])

    def fit(self, target: Floats, slope: Floats) -> SubsetFit:
        """Minimise ½|Aw − target|² + ½ Σ ridge·w² + slope·w, where A is the subset's columns."""
        if len(self._unfactored):
            columns = self.columns
            return ridge_fit(self._matrix[:, columns], target, self._ridge[columns], slope)
        q = self._q[:, : len(self._factored)]
        height = len(target)
        held_back = self._solve(slope, transposed=True)
        fitted = target @ q[:height] - held_back
        residual = -(q @ fitted)
        residual[:height] += target
        if residual @ residual < _CANCELLED**2 * (target @ target):
            residual -= q @ (residual @ q - held_back)
        return SubsetFit(self._solve(fitted), residual[:height])

    def _solve(self, right: Floats, transposed: bool = False) -> Floats:
        """By R. LAPACK takes whole columns of the store as they lie, where a square corner would be copied."""
        if not len(right):
            return right
        solution: Floats = lapack.dtrtrs(self._r[:, : len(right)], right, trans=int(transposed))[0]
        return solution

    def _factor(self, columns: Integers, spare_rows: Integers) -> int:
        """Extend Q and R by block Gram-Schmidt, with a second pass where the first one cancels."""
        if not len(columns):
            return 0
        height = len(self._matrix)
        old = len(self._factored)
        ridged = np.flatnonzero(self._ridge[columns])
        block = np.zeros((len(self._q), len(columns)), order="F")
        block[:height] = self._matrix[:, columns]
        block[height + spare_rows[: len(ridged)], ridged] = np.sqrt(self._ridge[columns[ridged]])
        sizes = lengths(block)

        q = self._q[:, :old]
        along = q.T @ block
        new_q, new_r = orthogonal_factors(block - q @ along)
        if old and (np.abs(new_r.diagonal()) < _ORTHOGONAL * sizes).any():
            again = q.T @ new_q
            new_q, correction = orthogonal_factors(new_q - q @ again)
            along += again @ new_r
            new_r = correction @ new_r

        independent = np.abs(new_r.diagonal()) > _DEPENDENT * sizes
        taken = len(columns) if independent.all() else int(independent.argmin())
        new = slice(old, old + taken)
        self._q[:, new] = new_q[:, :taken]
        self._r[:old, new] = along[:, :taken]
        self._r[new, :old] = 0
        self._r[new, new] = new_r[:taken, :taken]
        self._factored = np.concatenate([self._factored, columns[:taken]])
        ridged = ridged[ridged < taken]
        self._ridge_row_owners[spare_rows[: len(ridged)]] = columns[ridged]
        return taken


def ridge_fit(matrix: Floats, target: Floats, ridge: Floats, slope: Floats) -> SubsetFit:
    """Minimise ½|matrix·w − target|² + ½ Σ ridge·w² + slope·w, in memory proportional to the matrix's."""
    space = RowSpace.of(matrix, ridge)
    reduced = Subset(space.matrix, space.ridge)
    reduced.add(np.arange(len(space.ridge)))
    columns = reduced.columns

    def solve(target: Floats, slope: Floats) -> SubsetFit:
        centre = np.zeros(len(ridge))  # where the penalty alone is least
        centre[space.ridged] = -slope[space.ridged] / ridge[space.ridged]
        reduced_slope = np.concatenate([slope[space.plain], np.zeros(space.basis.shape[1])])
        fit = reduced.fit(target - matrix @ centre, reduced_slope[columns])
        point = np.zeros(len(space.ridge))
        point[columns] = fit.coefficients
        return SubsetFit(centre + space.expanded(point), fit.residual)

    w, residual = solve(target, slope)
    # Under a faint ridge the centre is far away, and coming back from it loses digits that refinement regains.
    for _ in range(_REFINEMENTS):
        move, change = solve(target - matrix @ w - residual, slope + ridge * w - residual @ matrix)
        w = w + move
        residual = residual + change
    return SubsetFit(w, residual)
