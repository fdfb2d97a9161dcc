"""AdaGrad: each coordinate's step shrinks with the gradients it has seen."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import POSITIVE, Flag
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import Batched, Plan


def _update(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    squares = state[0]
    squares += gradient * gradient
    w -= rate * gradient / (np.sqrt(squares) + constants[0])


@dataclass(frozen=True)
class AdaGrad(Batched):
    rule = "s ← s + g²; w ← w − ηg/(√s + ε)"
    rank = 80
    update = _update
    constant_names = ("epsilon",)

    epsilon: Annotated[float | None, Flag("Solver", "ε in the divisor.", float, valid=POSITIVE)] = None

    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        """η is a distance: 1 suits scaled columns.

        For batches, and for a loss that is no quadratic, ε keeps the first steps below 1/L.
        """
        if (self.stochastic or problem.loss.rowwise) and not (self.learning_rate or problem.textbook):
            rate = 1 / curvature.spectrum.least**0.5
            return Plan(rate, (self.epsilon or rate * self.smoothness(problem, curvature),))
        return Plan(self.learning_rate or 1.0, (self.epsilon or 1e-8,))

    def stride(self, problem: Problem, curvature: Curvature, plan: Plan) -> float:
        return 1 / self.smoothness(problem, curvature)
