"""Nesterov's accelerated gradient, which is FISTA under a lasso or bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.solving import MomentumWeight
from linfit.solvers._first_order import Batched, Plan, decayed
from linfit.solvers._solver import Step

_USUAL = 0.9


def _update(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    """The rule for batches, written for the look-ahead point: v ← βv + g; w ← w − η(g + βv)."""
    for j in range(len(w)):
        state[0, j] = constants[0] * state[0, j] + gradient[j]
        w[j] -= rate * (gradient[j] + constants[0] * state[0, j])


@dataclass(frozen=True)
class Nesterov(Batched):
    rule = "z ← w + β(w − w₋₁); w ← z − ηg(z)"
    accepts = frozenset({"squared", "ridge", "lasso", "bounds"})
    rank = 70
    update = _update

    momentum: MomentumWeight = None

    def plan(self, problem: Problem, smoothness: float) -> Plan:
        beta = _USUAL if self.momentum is None else self.momentum
        rate = (1 - beta if self.stochastic else 1) / smoothness
        return Plan(self.learning_rate or rate, (beta,), 1 / (1 - beta))

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        return super().steps(problem, start, random) if self.stochastic else self._accelerate(problem, start)

    def stable_rate(self, problem: Problem) -> float:
        beta = 1.0 if self.momentum is None else self.momentum
        if self.stochastic:
            return 2 * (1 - self.plan(problem, 1.0).constants[0]) / self.smoothness(problem)
        return 2 * (1 + beta) / (1 + 2 * beta) / problem.spectrum.largest

    def _accelerate(self, problem: Problem, w: Floats) -> Iterator[Step]:
        """Unless β is given it follows FISTA's sequence, which restarts when a step turns uphill."""
        first = self.plan(problem, problem.spectrum.largest).rate
        progress = min(first * problem.spectrum.least, 1) if self.schedule == "decay" else 0
        ahead, t = w, 1.0
        for done in count():
            rate = decayed(first, progress, done)
            moved = problem.proximal(ahead - rate * problem.gradient(ahead), rate)
            if not problem.textbook and (ahead - moved) @ (moved - w) > 0:
                t = 1.0
            following = (1 + math.sqrt(1 + 4 * t * t)) / 2
            beta = (t - 1) / following if self.momentum is None else self.momentum
            ahead, w, t = moved + beta * (moved - w), moved, following
            yield Step(w, rate)
