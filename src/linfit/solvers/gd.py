"""Gradient descent, proximal under a lasso or bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from linfit.errors import UsageError
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.solving import LearningRate, Schedule
from linfit.solvers._first_order import decayed
from linfit.solvers._solver import Solver, Step


@dataclass(frozen=True)
class GradientDescent(Solver):
    rule = "w ← w − ηg"
    accepts = frozenset({"squared", "ridge", "lasso", "bounds"})
    rank = 50

    learning_rate: LearningRate = None
    schedule: Schedule = None

    def __post_init__(self) -> None:
        if self.learning_rate and self.schedule == "line-search":
            raise UsageError("a line search chooses its own steps. Drop --learning-rate or --schedule.")

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        w, rate = start, self._rate(problem)
        progress = min(rate * problem.spectrum.least, 1) if self.schedule == "decay" else 0
        for done in count():
            gradient = problem.gradient(w)
            step = _search(problem, w, gradient) if self.schedule == "line-search" else decayed(rate, progress, done)
            w = problem.proximal(w - step * gradient, step)
            yield Step(w, step)

    def predicted_rate(self, problem: Problem) -> float | None:
        spectrum, rate = problem.spectrum, self._rate(problem)
        if not problem.smooth or self.schedule == "decay":
            return None
        factor = max(abs(1 - rate * spectrum.least), abs(1 - rate * spectrum.largest))
        return factor * factor

    def stable_rate(self, problem: Problem) -> float:
        return 2 / problem.spectrum.largest

    def _rate(self, problem: Problem) -> float:
        """2/(L + μ) shrinks the steepest and the flattest direction alike; a proximal step takes 1/L."""
        padded = problem.spectrum.padded
        usual = 2 / (padded.largest + padded.least) if problem.smooth else 1 / problem.spectrum.largest
        return self.learning_rate or usual


def _search(problem: Problem, w: Floats, gradient: Floats) -> float:
    """The exact minimiser along the steepest descent, halved while a proximal step overshoots."""
    direction = gradient if problem.smooth else problem.subgradient(w)
    curvature, safe = problem.curvature_along(direction), 1 / problem.spectrum.largest
    rate = float(direction @ direction) / curvature if curvature > 0 else safe
    while not problem.smooth and rate > safe:
        move = problem.proximal(w - rate * gradient, rate) - w
        if rate * problem.curvature_along(move) <= 1.5 * (move @ move):
            break
        rate /= 2
    return rate
