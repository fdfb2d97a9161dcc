"""Cross-validation from the folds' summaries, with no further pass over the rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.estimation.paths import Path, PathProblem
from linfit.numerics.linalg import Floats
from linfit.objectives.constraints import Bounds
from linfit.objectives.problem import Problem
from linfit.reading.threads import in_order
from linfit.summary.summary import Summary

_THREADED_TERMS = 100


class Split(NamedTuple):
    """One fold, and all the others."""

    held_out: Summary
    training: Summary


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
    """Cross-validate the path of the "lasso" or the "ridge". Each training split is standardised on its own rows."""
    lower, upper = Bounds.of(problem.constraints).limits(len(problem.summary.mean) - 1)

    def on(summary: Summary) -> PathProblem:
        return PathProblem(summary, problem.intercept, problem.penalty, lower, upper)

    def path_of_whole() -> tuple[Floats, Path]:
        whole = on(problem.summary)
        grid = whole.grid(name)
        return grid, whole.path(name, grid)

    def held_out(split: Split) -> tuple[Floats, bool]:
        slopes, settled = on(split.training).path(name, grid)
        origin = split.training.mean * problem.intercept
        return split.held_out.sse(float(origin[-1]), slopes, origin[:-1]) / split.held_out.weight, settled

    grid, path = path_of_whole()
    if problem.size < _THREADED_TERMS:
        results = [held_out(split) for split in splits(folds)]
    else:
        results = list(in_order(held_out, splits(folds), threads))
    errors = np.array([each for each, _ in results])
    return Curve(grid, errors, path.slopes, path.settled and all(settled for _, settled in results))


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
