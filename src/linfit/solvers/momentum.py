"""Polyak's heavy ball."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.solver_options import MomentumWeight
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import Batched, Plan

_USUAL = 0.9


def _update(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    velocity = state[0]
    velocity *= constants[0]
    velocity += gradient
    w -= rate * velocity


@dataclass(frozen=True)
class Momentum(Batched):
    rule = "v ← βv + g; w ← w − ηv"
    rank = 60
    update = _update
    constant_names = ("momentum",)

    momentum: MomentumWeight = None

    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        """By default Polyak's optimum: β = ((√κ − 1)/(√κ + 1))² and η = 4/(√L + √μ)²."""
        beta = self.momentum
        if beta is None and (self.stochastic or self.learning_rate):
            beta = _USUAL
        elif beta is None:
            beta = min(curvature.spectrum.padded.accelerated_rate, 1 - 1e-12)
        return Plan(self.learning_rate or self._default_rate(problem, curvature, beta), (beta,))

    def stride(self, problem: Problem, curvature: Curvature, plan: Plan) -> float:
        return plan.rate / (1 - plan.constants[0])

    def predicted_rate(self, problem: Problem) -> float | None:
        """The largest |z|² with z² − (1 + β − ηλ)z + β = 0, at either end of the spectrum."""
        if problem.loss.rowwise or self.stochastic or self.asks_for_decay:
            return None
        spectrum = problem.spectrum
        rate, (beta,) = self.plan(problem, Curvature.of(problem, stochastic=False))
        half = np.abs(1 + beta - rate * np.array([spectrum.least, spectrum.largest])).max() / 2
        root = half + math.sqrt(half * half - beta) if half * half > beta else math.sqrt(beta)
        return float(root * root)

    def stable_rate(self, problem: Problem) -> float | None:
        if problem.loss.rowwise:
            return None
        smoothness = self.smoothness(problem)
        beta = self.plan(problem, Curvature.of(problem, self.stochastic)).constants[0]
        return 2 * (1 - beta if self.stochastic else 1 + beta) / smoothness

    def _default_rate(self, problem: Problem, curvature: Curvature, beta: float) -> float:
        smoothness = self.smoothness(problem, curvature)
        if self.stochastic:
            return (1 - beta) / smoothness
        spectrum = curvature.spectrum.padded
        rate = min((1 + math.sqrt(beta)) ** 2 / spectrum.largest, 2 * (1 + beta) / (spectrum.largest + spectrum.least))
        return rate if self.momentum is None else min(rate, (1 + beta) / smoothness)
