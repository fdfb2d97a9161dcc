"""Subgradient descent, which needs no curvature and so takes losses with kinks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats
from linfit.objectives.problem import Problem
from linfit.options.solver_options import LearningRate
from linfit.solvers._first_order import Schedule
from linfit.solvers._solver import ALL_LOSSES, Convergence, Solver, Step

_FIRST_DISTANCE = 0.25  # that the first step moves the linear predictor, in root mean square
_FIRST_ROUND = 10  # iterations
_CIRCLING = 0.5  # a round has circled if it ends within this share of its path from where it began
_LONGER = 1.15  # a round, after one that failed


@dataclass(frozen=True)
class Subgradient(Solver):
    rule = "w ← w − ηg for any subgradient g, with η falling"
    accepts = ALL_LOSSES | {"ridge", "lasso", "bounds"}
    rank = 190

    learning_rate: LearningRate = None
    schedule: Schedule = None

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUBLINEAR

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        typical = float(np.linalg.norm(problem.matrix @ problem.subgradient(start)))
        rate = self.learning_rate or _FIRST_DISTANCE / (typical if 0 < typical < math.inf else 1.0)
        if self.learning_rate or self.schedule or problem.textbook:
            return self._as_printed(problem, start, rate)
        return _in_rounds(problem, start, rate)

    def _as_printed(self, problem: Problem, w: Floats, first_rate: float) -> Iterator[Step]:
        """η/√k, unless the schedule is constant."""
        for iteration in count(1):
            rate = first_rate if self.schedule == "constant" else first_rate / math.sqrt(iteration)
            w = _step(problem, w, rate)
            yield Step(w, rate)


def _step(problem: Problem, w: Floats, rate: float) -> Floats:
    """A lasso enters through its own subgradient, so slopes come near 0 but not to it. Bounds clip the step."""
    return (w - rate * problem.subgradient(w)).clip(problem.lower, problem.upper)


def _in_rounds(problem: Problem, w: Floats, rate: float) -> Iterator[Step]:
    """Hold η for a round of iterations, and halve it after one that circles and does not lower the mean loss.

    A constant step ends by circling the minimum at a distance in proportion to η, so this closes in far sooner
    than η/√k does. A step that doubles the starting loss is taken back.
    """
    ceiling = 2 * problem.value(w) + EPSILON
    length = float(_FIRST_ROUND)
    last_mean = math.inf
    while True:
        first = w
        path = 0.0
        values: list[float] = []
        while len(values) < length:
            moved = _step(problem, w, rate)
            value = problem.value(moved)
            if value <= ceiling or not 0 < rate < math.inf:
                values.append(value)
                path += float(np.linalg.norm(moved - w))
                w = moved
                yield Step(w, rate)
            else:
                rate /= 2
        mean = float(np.mean(values))
        if mean >= last_mean and np.linalg.norm(w - first) < _CIRCLING * path:
            rate /= 2
            length *= _LONGER
        last_mean = mean
