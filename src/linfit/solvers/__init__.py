"""One file for each solver. Files whose names start with `_` hold what solvers share."""

from linfit.objectives.problem import Problem
from linfit.solvers._solver import ALL_LOSSES, SMOOTH_LOSSES, Breakdown, Solver, Step

__all__ = ["ALL_LOSSES", "SMOOTH_LOSSES", "Breakdown", "Problem", "Solver", "Step"]
