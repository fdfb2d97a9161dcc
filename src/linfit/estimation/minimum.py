"""Find a problem's minimum apart from the solver in hand, so that its runs can be measured and drawn against it."""

import numpy as np

from linfit.errors import DataError
from linfit.estimation import solver_choice
from linfit.estimation.posing import Posed
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.huber import Huber
from linfit.objectives.robust import RobustProblem
from linfit.solvers import _registry as registry
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping


def minimum_of(posed: Posed) -> Floats | None:
    """By the default solver, and in the coordinates of `posed.problem`. None if that solver does not converge."""
    problem = posed.problem if posed.problem.loss.rowwise else posed.scaled
    solver = registry.find(solver_choice.default_for(problem.needs))[1]()
    solution = drive(problem, solver, Stopping(), problem.proximal(np.zeros(problem.size), 0))
    if not solution.converged:
        return None
    return posed.problem.coordinates.point(problem.coordinates.centred(solution.w))


def hold_scale(posed: Posed) -> None:
    """Huber's scale is chosen with the slopes, by reweighting. Other solvers, and races, take it as given."""
    problem = posed.problem
    if isinstance(problem, RobustProblem) and isinstance(problem.loss, Huber):
        minimum = minimum_of(posed)
        if minimum is None:
            raise DataError("Huber's scale did not settle, so there is no one loss to minimise. Try --loss absolute.")
        problem.hold_scale(minimum)
