"""When a run ends: its stop rule, tolerance and budgets."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver

_TOLERANCES = {"gap": 1e-12, "gradient": 1e-9, "step": 1e-11, "loss": 1e-15}
_STOCHASTIC_TOLERANCES = {"gap": 1e-6, "gradient": 1e-4, "step": 1e-5, "loss": 1e-10}
_ROBUST_GAP = 1e-10  # its certificate is first-order in the error, so rounding shows sooner
_ROBUST_ITERATIONS = 500
_WORK = 3e10  # arithmetic that a run may use by default: some tens of seconds
_OVERHEAD = 3e4  # what an iteration costs in Python, in the same unit


@dataclass(frozen=True)
class Stopping:
    rule: str = "gap"
    tol: float | None = None
    norm: str = "l2"
    max_iter: int | None = None
    max_seconds: float = math.inf

    def tolerance(self, problem: Problem, solver: Solver) -> float:
        if self.tol is not None:
            return self.tol
        if self.rule == "gap" and problem.loss.rowwise:
            return _ROBUST_GAP
        return (_STOCHASTIC_TOLERANCES if solver.stochastic else _TOLERANCES)[self.rule]

    def budget(self, problem: Problem, solver: Solver) -> int:
        """The most iterations. By default it is set by their cost, so that cheap ones are plentiful."""
        if self.max_iter is not None:
            return self.max_iter
        if problem.loss.rowwise:
            return _ROBUST_ITERATIONS
        cost = problem.summary.count * (problem.size + 10) if solver.stochastic else problem.size**2
        return max(200 if solver.stochastic else 20_000, int(float(f"{_WORK / (cost + _OVERHEAD):.1g}")))

    def length(self, vector: Floats) -> float:
        if self.norm == "l2":
            return math.sqrt(vector @ vector)
        return float(np.abs(vector).sum() if self.norm == "l1" else np.abs(vector).max(initial=0))
