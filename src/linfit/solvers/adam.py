"""Adam (Kingma and Ba): momentum, scaled by a running mean of squared gradients."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import BELOW_ONE, POSITIVE, Flag
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import Batched, Plan

_RATE = 0.1
_PAPER_RATE = 0.001
_PAPER_EPSILON = 1e-8


def _update(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    beta1 = constants[0]
    beta2 = constants[1]
    epsilon = constants[2]
    mean = state[0]
    squares = state[1]
    mean += (1 - beta1) * (gradient - mean)
    squares += (1 - beta2) * (gradient * gradient - squares)
    w -= rate / (1 - beta1**t) * mean / (np.sqrt(squares / (1 - beta2**t)) + epsilon)


@dataclass(frozen=True)
class Adam(Batched):
    rule = "m ← β₁m + (1 − β₁)g; s ← β₂s + (1 − β₂)g²; w ← w − ηm̂/(√ŝ + ε)"
    rank = 90
    update = _update
    constant_names = ("beta1", "beta2", "epsilon")

    beta1: Annotated[float, Flag("Solver", "Memory of m.", float, valid=BELOW_ONE)] = 0.9
    beta2: Annotated[float, Flag("Solver", "Memory of s.", float, valid=BELOW_ONE)] = 0.999
    epsilon: Annotated[float | None, Flag("Solver", "ε in the divisor.", float, valid=POSITIVE)] = None

    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        """Near the minimum s fades and the step tends to η/ε, so by default ε keeps that step stable.

        The paper's ε = 1e-8, used under `textbook`, lets it grow until the iterates bounce.
        """
        if problem.textbook:
            return Plan(self.learning_rate or _PAPER_RATE, (self.beta1, self.beta2, self.epsilon or _PAPER_EPSILON))
        rate = self.learning_rate or (1.0 if self.stochastic else _RATE)
        margin = 1.0 if self.stochastic else (1 + self.beta1) / (1 - self.beta1)
        epsilon = self.epsilon or rate * self.smoothness(problem, curvature) / margin
        return Plan(rate, (self.beta1, self.beta2, epsilon))

    def stride(self, problem: Problem, curvature: Curvature, plan: Plan) -> float:
        return 1 / self.smoothness(problem, curvature)
