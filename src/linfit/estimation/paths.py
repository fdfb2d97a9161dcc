"""Penalty paths of least squares, and the splits on which they are cross-validated, from summaries alone."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, back_substitute, lengths
from linfit.objectives.constraints import Bounds, Constraint
from linfit.objectives.penalty import Penalty
from linfit.summary.rank import DEPENDENT, dependences
from linfit.summary.summary import Summary

STEPS = 100
LASSO_RANGE = 1e-3
_ABOVE_LARGEST = 1e2  # a ridge's path starts this far above the largest eigenvalue
_BELOW_LEAST = 1e-3


class Split(NamedTuple):
    """One fold, and all the others."""

    held_out: Summary
    training: Summary


class Curve(NamedTuple):
    """What cross-validation finds at each of some penalties, which are the last axis."""

    errors: Floats  # of each fold's rows; NaN if the other rows have no fit
    slopes: Floats  # of the fit to all rows
    settled: bool  # whether every fit converged


def splits(folds: Sequence[Summary], others: Sequence[Summary] = ()) -> Iterator[Split]:
    """Hold out each fold in turn. Each half of the folds shares one merge of the other half.

    Subtracting a fold from the whole would be quicker, but cancels where one row dominates.
    """
    if len(folds) == 1:
        yield Split(folds[0], Summary.merged(others))
        return
    middle = len(folds) // 2
    yield from splits(folds[:middle], [Summary.merged([*others, *folds[middle:]])])
    yield from splits(folds[middle:], [Summary.merged([*others, *folds[:middle]])])


class Path(NamedTuple):
    slopes: Floats  # a column for each penalty
    settled: bool  # whether every fit met its optimality conditions


class _Partialled(NamedTuple):
    """The penalised columns and the target, less their least squares fits by the unpenalised columns."""

    rows: Floats
    fits: Floats  # the coefficients of those fits, a column for each


class _Components(NamedTuple):
    """The singular value decomposition of the partialled columns in the penalty's units."""

    values: Floats
    directions: Floats  # a column for each value
    target: Floats  # its coordinate along each component


class PathProblem:
    """One summary's objective, in the columns' own units, with the strength of its "lasso" or "ridge" left open."""

    def __init__(
        self, summary: Summary, intercept: bool, penalty: Penalty, constraints: Sequence[Constraint] = ()
    ) -> None:
        lower, upper = Bounds.of(constraints).limits(len(summary.mean) - 1)
        self._weight = summary.weight
        self._penalty = penalty
        self._lower = lower
        self._upper = upper
        self._units = penalty.units_of(summary)
        self._bounded = np.isfinite(lower) | np.isfinite(upper)
        deviation = summary.deviation
        self._raw_sizes = np.hypot(summary.mean, deviation)

        # A training split can have constant or dependent columns that the whole data lacks. Their slopes stay zero.
        rows = np.array(summary.factor if intercept else summary.about(0 * summary.mean), order="F")
        rows /= math.sqrt(summary.weight)
        if intercept:
            rows[:, deviation <= DEPENDENT * np.abs(summary.mean)] = 0
        free = np.flatnonzero((self._units == 0) & ~self._bounded & rows[:, :-1].any(axis=0))
        if len(free):
            dependent = [each.column for each in dependences(summary.columns(free.tolist()), intercept)]
            rows[:, free[dependent]] = 0
            free = np.delete(free, dependent)
        self._rows = rows
        self._free = free
        self._penalised = np.flatnonzero(self._units)

    def grid(self, name: str) -> Floats:
        """A lasso's starts where all slopes are zero, as in scikit-learn. A ridge's spans the spectrum."""
        if name == "lasso":
            rows = self._partialled().rows
            pulls = np.abs(rows[:, -1] @ rows[:, :-1]) / self._units[self._penalised]
            return (float(pulls.max()) or 1.0) * np.geomspace(1, LASSO_RANGE, STEPS)
        eigenvalues = [each for each in (self._weight * self._ridge_parts[0].values ** 2).tolist() if each] or [1.0]
        return np.geomspace(eigenvalues[0] * _ABOVE_LARGEST, eigenvalues[-1] * _BELOW_LEAST, STEPS)

    def path(self, name: str, grid: Floats) -> Path:
        if name == "lasso" or self._penalty.lasso or self._bounded.any():
            return self._by_active_set(name, grid)
        (values, directions, target), fits = self._ridge_parts
        shrunk = (values * target)[:, None] / (values[:, None] ** 2 + grid / self._weight)
        penalised = directions @ shrunk / self._units[self._penalised, None]
        slopes = np.zeros((len(self._units), len(grid)))
        slopes[self._penalised] = penalised
        slopes[self._free] = fits[:, -1:] - fits[:, :-1] @ penalised
        return Path(slopes, settled=True)

    def _by_active_set(self, name: str, grid: Floats) -> Path:
        """Each fit starts from the point and the factorisation of the one before."""
        from linfit.numerics.active_set import ActiveSet

        ridge = self._penalty.with_strength(name, grid[0]).ridge / self._weight * self._units**2
        start = np.zeros(len(self._units))
        search = ActiveSet(self._rows[:, :-1], self._rows[:, -1], ridge, self._lower, self._upper, start)
        slopes = np.zeros((len(self._units), len(grid)), order="F")
        settled = True
        for step, strength in enumerate(grid.tolist()):
            if name == "ridge" and step:
                search.scale_ridge(strength / grid[step - 1])
            minimum = search.minimise(self._penalty.with_strength(name, strength).lasso * self._units)
            slopes[:, step] = minimum.w
            settled &= minimum.settled
        return Path(slopes, settled)

    def _partialled(self) -> _Partialled:
        rows = self._rows[:, np.append(self._penalised, -1)]
        if not len(self._free):
            return _Partialled(rows, np.zeros((0, rows.shape[1])))
        basis, upper = np.linalg.qr(self._rows[:, self._free])
        along = basis.T @ rows
        return _Partialled(rows - basis @ along, back_substitute(upper, along))

    @cached_property
    def _ridge_parts(self) -> tuple[_Components, Floats]:
        """The components, and the partialling's fits.

        Rank is judged on columns of one size, where rounding cannot be mistaken for a column in small units.
        """
        rows, fits = self._partialled()
        sizes = lengths(self._rows)[self._penalised]
        units = self._units[self._penalised]
        sizes = np.where(sizes > 0, sizes, units)
        rows[:, :-1] /= sizes
        directions, values, left = np.linalg.svd(rows[:, :-1].T, full_matrices=False)
        raw_sizes = np.where(rows[:, :-1].any(axis=0), self._raw_sizes[self._penalised], 0) / sizes
        real = values > DEPENDENT * np.maximum(raw_sizes @ np.abs(directions), 1)
        components = _Components(values[real], directions[:, real], left[real] @ rows[:, -1])
        stretch = sizes / units
        if np.allclose(stretch, 1, rtol=1e-14, atol=0):
            return components, fits
        # The small singular values keep their digits only if the long rows come first.
        order = np.argsort(-stretch)
        stretched = (components.directions * components.values * stretch[:, None])[order]
        directions, values, left = np.linalg.svd(stretched, full_matrices=False)
        return _Components(values, directions[np.argsort(order)], left @ components.target), fits
