"""Other libraries' solvers. They cannot be stepped, so they run again from the start, with growing budgets."""

import math
import sys
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import count
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.meter import Meter
from linfit.objectives.problem import Problem, has_likelihood
from linfit.solvers._solution import Judged, Progress
from linfit.solvers._solver import ALL_LOSSES, Solver, Step, Unsupported

_LADDER = (10, 15, 20, 30, 50, 70)  # tenths of each power of ten
_CLOSE = 1.02  # the budget that finishes is at most this many times one that does not


class BudgetedSolver(Solver):
    """It gives one answer for each budget of iterations, and no steps."""

    stepped = False

    @abstractmethod
    def ready(self, problem: Problem, start: Floats, seed: int) -> Callable[[int], Step]:
        """One run, as a function of its budget. Only that function is timed."""

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        raise TypeError(f"{type(self).__name__} cannot be stepped")

    def judged(self, problem: Problem, start: Floats, seed: int, budget: int) -> Judged:
        """What it prints goes to standard error. Its warnings are dropped, since most runs are meant to end early."""
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
            run = self.ready(problem, start.copy(), seed)
            with Meter() as meter:
                step = run(budget)
        step = step._replace(w=problem.proximal(step.w, 0))
        passes = meter.passes + step.passes
        progress = Progress(budget, passes if math.isnan(passes) else math.ceil(round(passes, 6)), meter.seconds)
        return Judged(step, problem.certify(step.w), progress)

    def runs(self, problem: Problem, start: Floats, seed: int, most: int, finish_gap: float) -> Iterator[Judged]:
        """In order of budget. Bisection finds where they cross the finish line, so that none pays for overshooting."""
        short, was_outside = 0, True
        for budget in _budgets(most):
            found = [self.judged(problem, start, seed, budget)]
            is_inside = found[0].certificate.gap <= finish_gap
            enough = budget
            while was_outside and is_inside and enough > max(short + 1, _CLOSE * short):
                found.append(self.judged(problem, start, seed, middle := (short + enough) // 2))
                short, enough = (short, middle) if found[-1].certificate.gap <= finish_gap else (middle, enough)
            yield from sorted(found, key=lambda each: each.progress.iterations)
            short, was_outside = budget, not is_inside


def _budgets(most: int) -> Iterator[int]:
    last = 0
    for budget in (each * 10**power // 10 for power in count() for each in _LADDER):
        if budget > last:
            yield (last := min(budget, most))
        if last == most:
            return


class Task(NamedTuple):
    """Minimise mean(weights · loss(y, intercept + x·slopes + offset)) + ridge·|slopes|₂²/2 + lasso·|slopes|₁."""

    x: Floats
    y: Floats
    weights: Floats
    loss: str
    ridge: float
    lasso: float
    intercept: bool  # whether there is one
    offset: Floats | None
    lower: Floats  # bounds on the slopes
    upper: Floats
    shape: float  # the quantile, Huber's threshold or θ
    seed: int


class OutsideSolver(BudgetedSolver):
    """Wraps a solver that takes arrays. It is given bounds or an offset only if `accepts` lists them."""

    accepts = ALL_LOSSES | {"ridge", "lasso"}
    summarised = False

    @abstractmethod
    def solve(self, task: Task, budget: int) -> tuple[float, Floats]:
        """The intercept and the slopes after at most `budget` iterations. Raise `Unsupported` to be skipped."""

    def passes(self, task: Task, budget: int) -> float:
        """How often that many iterations read the rows. NaN if it is not known."""
        return math.nan

    @property
    def reads_rows(self) -> bool:
        return True

    def ready(self, problem: Problem, start: Floats, seed: int) -> Callable[[int], Step]:
        if not np.array_equal(start, problem.proximal(np.zeros(problem.size), 0)):
            raise Unsupported("it cannot be started at --init")
        units = _penalty_units(problem)
        task = task_of(problem, units, seed)
        if task.offset is not None and "offset" not in self.accepts:
            raise Unsupported("it takes no offset")
        origin = problem.coordinates.target_origin if has_likelihood(problem) else 0.0

        def run(budget: int) -> Step:
            intercept, slopes = self.solve(task, budget)
            if np.size(intercept) != 1 or np.size(slopes) != len(units):
                raise ValueError(f"solve() must return one intercept and {len(units)} slopes")
            w = np.append(np.ravel(intercept)[: problem.intercept] - origin, np.ravel(slopes) / units)
            return Step(w, passes=self.passes(task, budget))

        return run


def _penalty_units(problem: Problem) -> Floats:
    """What to divide the columns by, so that each penalty is one number. They are all 1 under the usual scaling."""
    first = int(problem.intercept)
    units = (problem.lasso if problem.penalty.lasso else np.sqrt(problem.ridge))[first:]
    if not units.any():
        return np.ones(len(units))
    if not units.all():
        raise Unsupported("it penalises every slope, and some here are unpenalised")
    scaled: Floats = units / np.exp(np.log(units).mean())
    return scaled


def task_of(problem: Problem, units: Floats, seed: int) -> Task:
    """Its arrays are its own, so a solver may change them."""
    if not problem.rows.in_memory:
        size = problem.rows.count * problem.rows.width * 8
        raise Unsupported(f"it needs all rows in memory, which is {size / 1e6:,.0f} MB. Raise --memory")
    first = int(problem.intercept)
    rows = problem.all_rows()
    x, y, weights = rows.x[:, first:] / units, rows.y.copy(), rows.weights.copy()
    if first and not np.allclose(factors := rows.x[:, 0], 1, rtol=1e-9):  # a robust loss keeps weights in its rows
        if problem.loss.smooth:
            raise Unsupported("under Huber's loss, a weight scales its residual and not its loss")
        x, y, weights = x / factors[:, None], y / factors, factors.copy()
    offset = rows.offset - (problem.coordinates.target_origin if has_likelihood(problem) else 0.0)
    return Task(
        x,
        y,
        weights,
        problem.loss.name,
        ridge=float((problem.ridge[first:] / units**2).max(initial=0)),
        lasso=float((problem.lasso[first:] / units).max(initial=0)),
        intercept=problem.intercept,
        offset=offset if offset.any() else None,
        lower=problem.lower[first:] * units,
        upper=problem.upper[first:] * units,
        shape=problem.loss_at(np.zeros(problem.size)).constant,
        seed=seed,
    )
