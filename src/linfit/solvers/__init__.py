"""One file for each solver. Files whose names start with `_` hold what solvers share."""

from linfit.objectives.problem import Problem
from linfit.solvers._outside import OutsideSolver, Task
from linfit.solvers._solver import ALL_LOSSES, SMOOTH_LOSSES, Breakdown, Solver, Step, Unsupported

__all__ = [
    "ALL_LOSSES",
    "SMOOTH_LOSSES",
    "Breakdown",
    "OutsideSolver",
    "Problem",
    "Solver",
    "Step",
    "Task",
    "Unsupported",
]
