"""One file for each solver. Files whose names start with `_` hold what solvers share."""

from linfit.objectives.problem import Problem
from linfit.solvers._solver import Breakdown, Solver, Step

__all__ = ["Breakdown", "Problem", "Solver", "Step"]
