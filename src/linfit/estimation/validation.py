"""Cross-validation from the folds' summaries, with no further pass over the rows."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import TypeVar

import numpy as np

from linfit.estimation.paths import Moments, Split
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.summary.summary import Summary

_THREADED_TERMS = 100

Part = TypeVar("Part")


@dataclass(frozen=True)
class Curve:
    """Held-out mean squared error along a path, from the largest penalty to the least."""

    grid: Floats
    errors: Floats  # a row for each fold
    slopes: Floats  # of the fit to all rows, a column for each penalty
    settled: bool

    @property
    def mean(self) -> Floats:
        result: Floats = self.errors.mean(axis=0)
        return result

    @property
    def standard_error(self) -> Floats:
        result: Floats = self.errors.std(axis=0, ddof=1) / math.sqrt(len(self.errors))
        return result

    def choice(self, rule: str) -> int:
        """The least error, or the largest penalty within one standard error of it."""
        best = int(self.mean.argmin())
        return best if rule == "min" else int((self.mean <= self.mean[best] + self.standard_error[best]).argmax())


def tune(problem: Problem, folds: Sequence[Summary], name: str, threads: int) -> Curve:
    """Each training split is standardised on its own rows."""
    summary, first = problem.summary, int(problem.intercept)
    unit = problem.coordinates.slope_units
    bounds = (problem.lower[first:] * unit, problem.upper[first:] * unit)

    def split(moments: Moments) -> Split:
        return Split(moments.weight, moments.mean, moments.scatter, problem.intercept, problem.penalty, bounds)

    whole, others = split(Moments.of(summary)), _all_but([Moments.of(fold) for fold in folds], Moments.joined)
    grid = whole.grid(name)

    def held_out(index: int) -> tuple[Floats, bool]:
        if index < 0:
            return whole.path(name, grid)
        training = split(others(index))
        (slopes, settled), origin = training.path(name, grid), training.mean * problem.intercept
        return folds[index].sse(float(origin[-1]), slopes, origin[:-1]) / folds[index].weight, settled

    if problem.size < _THREADED_TERMS:
        results = [held_out(index) for index in range(-1, len(folds))]
    else:
        from threadpoolctl import threadpool_limits

        whole.path(name, grid[:1])  # loads the kernel once
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(held_out, range(-1, len(folds))))
    errors = np.array([each for each, _ in results[1:]])
    return Curve(grid, errors, results[0][0], all(settled for _, settled in results))


def held_out_errors(folds: Sequence[Summary], solve: Callable[[Summary], tuple[Floats, Floats]]) -> Floats:
    """Each fold's mean squared error under the line and centre that `solve` fits to the other folds."""
    others, errors = _all_but(folds, lambda first, second: Summary.merged([first, second])), []
    for index, fold in enumerate(folds):
        line, centre = solve(others(index))
        errors.append(fold.sse(float(line[0]), line[1:], centre) / fold.weight)
    return np.array(errors)


def _all_but(parts: Sequence[Part], join: Callable[[Part, Part], Part]) -> Callable[[int], Part]:
    """Join all parts but one. Subtracting it from the whole instead would cancel where one row dominates."""
    before, after = list(accumulate(parts, join)), list(accumulate(parts[::-1], join))[::-1]
    return lambda index: reduce(join, before[max(index - 1, 0) : index] + after[index + 1 : index + 2])
