"""Nesterov's accelerated gradient, which is FISTA under a lasso or bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.solver_options import MomentumWeight
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import Batched, Plan, decayed
from linfit.solvers._solver import SMOOTH_LOSSES, Step

_USUAL = 0.9


def _update(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    """The rule for batches, written for the look-ahead point: v ← βv + g; w ← w − η(g + βv)."""
    for j in range(len(w)):
        state[0, j] = constants[0] * state[0, j] + gradient[j]
        w[j] -= rate * (gradient[j] + constants[0] * state[0, j])


@dataclass(frozen=True)
class Nesterov(Batched):
    rule = "z ← w + β(w − w₋₁); w ← z − ηg(z)"
    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds"}
    rank = 70
    update = _update
    constant_names = ("momentum",)

    momentum: MomentumWeight = None

    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        if self.stochastic:
            beta = self._batch_momentum
            return Plan(self.learning_rate or (1 - beta) / self.smoothness(problem, curvature), (beta,))
        return Plan(self.learning_rate or 1 / curvature.spectrum.largest)

    def stride(self, problem: Problem, curvature: Curvature, plan: Plan) -> float:
        return plan.rate / (1 - self._batch_momentum) if self.stochastic else plan.rate

    def stable_rate(self, problem: Problem) -> float | None:
        if problem.loss.rowwise:
            return None
        if self.stochastic:
            return 2 * (1 - self._batch_momentum) / self.smoothness(problem)
        beta = 1.0 if self.momentum is None else self.momentum
        return 2 * (1 + beta) / (1 + 2 * beta) / problem.spectrum.largest

    @property
    def _batch_momentum(self) -> float:
        return _USUAL if self.momentum is None else self.momentum

    def _whole(self, problem: Problem, curvature: Curvature, w: Floats) -> Iterator[Step]:
        """Unless β is given it follows FISTA's sequence, which restarts when a step turns uphill."""
        plan = self.plan(problem, curvature)
        decay = self.decay_of(problem, plan, curvature)
        ahead = w
        gradient = problem.gradient(ahead)
        t = 1.0
        for done in count():
            rate = decayed(plan.rate, decay, done)
            moved = problem.proximal(ahead - rate * gradient, rate)
            if not problem.textbook and (ahead - moved) @ (moved - w) > 0:
                t = 1.0
            following = (1 + math.sqrt(1 + 4 * t * t)) / 2
            beta = (t - 1) / following if self.momentum is None else self.momentum
            ahead = moved + beta * (moved - w)
            w = moved
            t = following
            curvature.check(problem, ahead)
            gradient = problem.gradient(ahead)
            yield Step(w, rate)
