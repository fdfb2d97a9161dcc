"""Solve one group's problem."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.estimation import solving
from linfit.estimation.estimate import Estimate
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.terms import KeptTerms
from linfit.estimation.tuning import Tuning
from linfit.numerics.linalg import Floats, inverse, lengths, triangle
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.solving import SolverOptions
from linfit.reading.source import Progress
from linfit.solvers._driver import Solution

_SLOPPY = 1e-3  # of the least SSE
_PINNED = 1e-13


@dataclass(frozen=True)
class Posed:
    """A tuned problem in coordinates: the scaled ones, and those of the solver, which --textbook leaves raw."""

    tuning: Tuning
    scaled: Problem
    problem: Problem

    @classmethod
    def of(cls, tuning: Tuning, textbook: bool) -> "Posed":
        scaled = tuning.problem.for_solver()
        return cls(tuning, scaled, tuning.problem.for_solver(textbook=True) if textbook else scaled)

    @property
    def group(self) -> GroupProblem:
        return self.tuning.problem

    @property
    def terms(self) -> KeptTerms:
        return self.tuning.problem.terms


@dataclass(frozen=True)
class GroupFit(Posed):
    """One group, solved."""

    choice: SolverChoice
    solution: Solution
    estimate: Estimate

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def ordinary(self) -> bool:
        """Whether this is plain least squares, solved."""
        return self.converged and self.problem.needs == {"squared"}

    @property
    def sloppy(self) -> bool:
        """Whether an iterative solver's own error is not small beside the residuals, as on an exact fit."""
        iterated = self.ordinary and not self.choice.solver.direct
        return iterated and self.problem.sse(self.solution.w) > (1 + _SLOPPY) * self.scaled.least_sse


def solve(posed: Posed, choice: SolverChoice, options: SolverOptions, progress: Progress) -> GroupFit:
    problem = posed.problem
    start = solving.starting_point(posed.terms, problem, options.init, options.seed, _warm_start(posed, choice))
    solution = solving.run(problem, choice, solving.stopping_of(options), start, options.seed, progress)
    coordinates = problem.coordinates
    estimate = Estimate(
        coordinates.centred(solution.w), coordinates.centre, problem.sse(solution.w), problem.summary.count
    )
    fit = GroupFit(posed.tuning, posed.scaled, problem, choice, solution, estimate)
    return replace(fit, estimate=replace(estimate, bread=_bread(fit)))


def _warm_start(posed: Posed, choice: SolverChoice) -> Floats | None:
    """The solver that made the path starts where the path was."""
    slopes = posed.tuning.chosen_slopes
    if slopes is None or not choice.solver.coordinatewise or posed.problem.textbook:
        return None
    return np.append(posed.terms.summary.mean[-1] * posed.terms.intercept, slopes)


def _bread(fit: GroupFit) -> Floats | None:
    """None unless the fit is least squares, solved, and under no constraints but equalities."""
    scaled = fit.scaled
    if not isinstance(scaled, QuadraticProblem) or not fit.converged or fit.sloppy or fit.terms.shrunk:
        return None
    if not scaled.constraints:
        return scaled.bread
    if any(each.sense != "=" for each in scaled.constraints):
        return None
    moves = scaled.region.directions(range(len(scaled.region.rows)))  # that the equalities leave open
    moves[lengths(moves, axis=1) < _PINNED] = 0
    spread = inverse(triangle(scaled.triangular[0] @ moves)) if moves.size else np.zeros((0, 0))
    result: Floats = scaled.coordinates.centred_change(moves @ spread) / np.sqrt(scaled.sse_unit)
    return result
