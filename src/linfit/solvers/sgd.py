"""Stochastic gradient descent: one row for each update."""

from dataclasses import dataclass

from linfit.objectives.problem import Problem
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import FirstOrder, Plan, descend


@dataclass(frozen=True)
class StochasticGradient(FirstOrder):
    rule = "for each row i: w ← w − ηgᵢ"
    rank = 100
    update = descend

    @property
    def stochastic(self) -> bool:
        return True

    def batch(self, problem: Problem) -> int:
        return 1

    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        """With η = 1/max|x|², no update overshoots its own row."""
        return Plan(self.learning_rate or 1 / self.smoothness(problem, curvature))

    def stable_rate(self, problem: Problem) -> float | None:
        return None if problem.loss.rowwise else 2 / self.smoothness(problem)
