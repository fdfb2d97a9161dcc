"""Solve for many penalties at once, on the Gram matrix of one training split."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.penalty import Penalty
from linfit.solvers._sweep import sweeper
from linfit.summary.rank import DEPENDENT
from linfit.summary.summary import Summary

STEPS = 100
_LASSO_RANGE = 1e-3
_RIDGE_MARGINS = (1e2, 1e-3)  # above the largest eigenvalue, and below the least
_FLAT = 1e-12  # an eigenvalue of a correlation matrix that is only rounding
_GAIN = 1e-17  # a sweep has settled when no coordinate gains this share of the target's variance
_MOST_SWEEPS = 20_000


@dataclass(frozen=True)
class Moments:
    """Of some rows of [X y]: Σw, means, and centred sums of squares and products."""

    weight: float
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, summary: Summary) -> "Moments":
        return cls(summary.weight, summary.mean, summary.factor.T @ summary.factor)

    def joined(self, other: "Moments") -> "Moments":
        share, apart = other.weight / (self.weight + other.weight), other.mean - self.mean
        between = np.outer(apart * (self.weight * share), apart)
        return Moments(self.weight + other.weight, self.mean + share * apart, self.scatter + other.scatter + between)


@dataclass(frozen=True)
class Split(Moments):
    intercept: bool
    penalty: Penalty
    bounds: tuple[Floats, Floats]  # on the slopes

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Gram matrix and Xᵀy of columns of unit size, their sizes, and the penalty's units on them."""
        varies = self.scatter.diagonal() > self.weight * (DEPENDENT * self.mean) ** 2
        moments = self.scatter * np.outer(varies, varies) / self.weight
        units = self.penalty.units(self.mean[:-1], np.sqrt(moments.diagonal()[:-1]))
        moments = moments if self.intercept else moments + np.outer(self.mean, self.mean)
        sizes = np.sqrt(moments.diagonal()[:-1])
        sizes = np.where(sizes > 0, sizes, 1.0)
        return moments[:-1, :-1] / np.outer(sizes, sizes), moments[:-1, -1] / sizes, sizes, units / sizes

    @cached_property
    def _partialled(self) -> tuple[Floats, Floats, Floats]:
        """The penalised columns' Gram matrix and Xᵀy in the penalty's units, and the free columns' fit to them."""
        gram, pull, _, units = self._scaled
        free, held = units == 0, units > 0
        both = np.column_stack([gram[:, held] / units[held], pull])
        fit = np.linalg.lstsq(gram[np.ix_(free, free)], both[free])[0] if free.any() else both[free]
        left = both[held] / units[held, None] - both[free, :-1].T @ fit
        return left[:, :-1], left[:, -1], fit

    @cached_property
    def _spectral(self) -> tuple[Floats, Floats, Floats]:
        """Singular values and vectors of the penalised columns, and the target along each.

        Going through a square root keeps the small ones when the columns' units differ greatly.
        """
        gram, pull, _ = self._partialled
        sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
        roots, vectors = np.sqrt(values[values > _FLAT]), vectors[:, values > _FLAT]
        right, singular, left = np.linalg.svd(vectors * roots * sizes[:, None], full_matrices=False)
        return singular, right, left @ ((pull / sizes) @ vectors / roots)

    def grid(self, name: str) -> Floats:
        """A lasso's starts where all slopes are zero, as in scikit-learn. A ridge's spans the spectrum."""
        if name == "lasso":
            return (float(np.abs(self._partialled[1]).max()) or 1.0) * np.geomspace(1, _LASSO_RANGE, STEPS)
        values = [each for each in (self.weight * self._spectral[0] ** 2).tolist() if each] or [1.0]
        return np.geomspace(values[0] * _RIDGE_MARGINS[0], values[-1] * _RIDGE_MARGINS[1], STEPS)

    def path(self, name: str, grid: Floats) -> tuple[Floats, bool]:
        """Slopes, a column for each penalty, and whether all of them settled."""
        _, _, sizes, units = self._scaled
        if name == "lasso" or self.penalty.lasso or np.isfinite(self.bounds).any():
            path, settled = self._descend(name, grid)
            return path / sizes[:, None], settled
        (values, vectors, target), fit = self._spectral, self._partialled[2]
        held = vectors @ ((values * target)[:, None] / (values[:, None] ** 2 + grid / self.weight))
        path = np.empty((len(sizes), len(grid)))
        path[units > 0], path[units == 0] = held / units[units > 0, None], fit[:, -1:] - fit[:, :-1] @ held
        return path / sizes[:, None], True

    def _descend(self, name: str, grid: Floats) -> tuple[Floats, bool]:
        """Coordinate descent. A lasso's path is piecewise linear, so each start continues the last step."""
        gram, pull, sizes, units = self._scaled
        lower, upper = (edge * sizes for edge in self.bounds)
        path, sweep, settled = np.zeros((len(grid), len(sizes))), sweeper(), True
        variance = self.scatter[-1, -1] / self.weight + (not self.intercept) * self.mean[-1] ** 2
        for step, strength in enumerate(grid.tolist()):
            penalty = (
                replace(self.penalty, lasso=strength) if name == "lasso" else replace(self.penalty, ridge=strength)
            )
            w = path[step]
            if step:
                ahead = path[step - 1] + (step > 1) * (path[step - 1] - path[step - 2]) * (grid[1] / grid[0])
                w[:] = np.where(ahead * path[step - 1] > 0, ahead, 0)
            w.clip(lower, upper, out=w)
            ridge, lasso = penalty.ridge / self.weight * units**2, penalty.lasso * units
            sweeps = sweep(gram, w, gram @ w - pull, ridge, lasso, lower, upper, _GAIN * variance, _MOST_SWEEPS)
            settled &= sweeps < _MOST_SWEEPS
        return path.T, settled
