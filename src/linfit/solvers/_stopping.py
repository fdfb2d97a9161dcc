"""When a run ends: its stop rule, tolerance and budgets."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood_gap import NEWTON_GAP
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Convergence, Solver

FULL_GAP = 1e-12
_TOLERANCES = {"gap": FULL_GAP, "gradient": 1e-9, "step": 1e-11, "loss": 1e-15}
_LOOSE_TOLERANCES = {"gap": 1e-6, "gradient": 1e-4, "step": 1e-5, "loss": 1e-10}
_KINKED_GAP = 1e-10  # at a kink the gap is first-order in the error, so rounding shows sooner
_SUBGRADIENT_GAP = 1e-5  # each further digit costs it a hundred times the steps
_WORK = 3e10  # arithmetic that a run may use by default: some tens of seconds
_SPARE_WORK = 3e7  # that a noisy run may spend on digits beyond its tolerance: some hundredths of a second
_OVERHEAD = 3e4  # what an iteration costs in Python, in the same unit
_ROWWISE_OVERHEAD = 3e5
_ROWWISE_CELLS = 50  # what a row's loss costs to evaluate, beside its cells


@dataclass(frozen=True)
class Stopping:
    """`max_seconds` limits the run's own time: its set-up and its steps. `finish_gap` is recorded, and ends nothing."""

    rule: str = "gap"
    tol: float | None = None
    norm: str = "l2"
    max_iter: int | None = None
    max_seconds: float = math.inf
    finish_gap: float = math.inf

    def tolerance(self, problem: Problem, solver: Solver) -> float:
        """By default it is never short of the finish line, unless the rule is not the gap."""
        if self.tol is not None:
            return self.tol
        kinked = not problem.loss.smooth or ("absolute" in solver.accepts and bool(problem.penalty.lasso))
        noisy = solver.convergence is Convergence.SUBLINEAR and (solver.stochastic or kinked)
        usual = (_LOOSE_TOLERANCES if noisy else _TOLERANCES)[self.rule]
        if self.rule != "gap":
            return usual
        if kinked:
            usual = _SUBGRADIENT_GAP if noisy else _KINKED_GAP
        elif problem.loss.rowwise and (solver.second_order or _is_built_for_its_loss(solver)):
            usual = NEWTON_GAP  # these are the loss's default solvers, whose coefficients must have all their digits
        return min(usual, self.finish_gap)

    def budget(self, problem: Problem, solver: Solver) -> int:
        """The most iterations. By default it is set by their cost, so that cheap ones are plentiful."""
        if self.max_iter is not None:
            return self.max_iter
        least = 500 if problem.loss.rowwise else 200 if solver.stochastic or problem.on_rows else 20_000
        return max(least, int(float(f"{_WORK / _cost(problem, solver):.1g}")))

    def spare_iterations(self, problem: Problem, solver: Solver) -> int:
        """For how many a stochastic fit goes on towards `FULL_GAP`, though it is within its default tolerance."""
        return (
            int(_SPARE_WORK / _cost(problem, solver)) if solver.stochastic and self == Stopping(norm=self.norm) else 0
        )

    def length(self, vector: Floats) -> float:
        if self.norm == "l2":
            return math.sqrt(vector @ vector)
        return float(np.abs(vector).sum() if self.norm == "l1" else np.abs(vector).max(initial=0))


def _is_built_for_its_loss(solver: Solver) -> bool:
    """A plug-in keeps the last rank, and may well be a first-order rule that lists only one loss."""
    return "squared" not in solver.accepts and solver.rank < Solver.rank


def _cost(problem: Problem, solver: Solver) -> float:
    """Of one iteration, in arithmetic and not in seconds, so that a run is the same on every machine."""
    count = problem.summary.count
    if problem.loss.rowwise:
        return count * (problem.size + _ROWWISE_CELLS) + _ROWWISE_OVERHEAD
    return (count * (problem.size + 10) if solver.stochastic or problem.on_rows else problem.matrix.size) + _OVERHEAD
