"""Cross-validation from the folds' summaries, with no further pass over the rows."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from linfit.core.linalg import Floats
from linfit.core.problem import Problem
from linfit.core.summary import Summary
from linfit.stats.paths import Split

_THREADED_TERMS = 100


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
    unit = problem.jacobian.diagonal(first - 1)[first:]
    bounds = (problem.lower[first:] * unit, problem.upper[first:] * unit)
    scatter = summary.factor.T @ summary.factor
    whole = Split(summary.weight, summary.mean, scatter, 0 * summary.mean, problem.intercept, problem.penalty, bounds)
    grid = whole.grid(name)

    def held_out(fold: Summary | None) -> tuple[Floats, bool]:
        if fold is None:
            return whole.path(name, grid)
        split = whole.without(fold.weight, fold.mean, fold.factor.T @ fold.factor)
        slopes, settled = split.path(name, grid)
        origin = split.mean * problem.intercept
        return fold.sse(float(origin[-1]), slopes, origin[:-1]) / fold.weight, settled

    if problem.size < _THREADED_TERMS:
        results = [held_out(fold) for fold in (None, *folds)]
    else:
        from threadpoolctl import threadpool_limits

        whole.path(name, grid[:1])  # loads the kernel once
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(held_out, (None, *folds)))
    errors = np.array([each for each, _ in results[1:]])
    return Curve(grid, errors, results[0][0], all(settled for _, settled in results))


def held_out_errors(folds: Sequence[Summary], solve: Callable[[Summary], tuple[Floats, Floats]]) -> Floats:
    """Each fold's mean squared error under the line and centre that `solve` fits to the other folds."""

    def join(first: Summary, second: Summary) -> Summary:
        return Summary.merged([first, second])

    before, after = list(accumulate(folds, join)), list(accumulate(folds[::-1], join))[::-1]
    errors = []
    for index, fold in enumerate(folds):
        line, centre = solve(Summary.merged(before[max(index - 1, 0) : index] + after[index + 1 : index + 2]))
        errors.append(fold.sse(float(line[0]), line[1:], centre) / fold.weight)
    return np.array(errors)
