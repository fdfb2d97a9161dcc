"""Solve one group's problem."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.estimation import solving
from linfit.estimation.estimate import Estimate
from linfit.estimation.likelihood_fit import LikelihoodEstimate, check_exists
from linfit.estimation.minimum import hold_scale
from linfit.estimation.posing import Posed as Posed
from linfit.estimation.solver_choice import SolverChoice
from linfit.numerics.linalg import Floats, inverse, lengths, triangle
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.solving import SolverOptions
from linfit.reading.source import Progress
from linfit.solvers._driver import Solution

_SLOPPY = 1e-3  # of the least SSE
_PINNED = 1e-13


@dataclass(frozen=True)
class GroupFit(Posed):
    """One group, solved."""

    choice: SolverChoice
    solution: Solution
    estimate: Estimate

    @property
    def converged(self) -> bool:
        """Both the solver and, if effects were absorbed, the search for those."""
        return self.solution.converged and (self.absorption is None or self.absorption.effects.converged)

    @property
    def ordinary(self) -> bool:
        """Whether this is plain least squares, solved."""
        return self.converged and self.problem.needs == {"squared"}

    @property
    def sloppy(self) -> bool:
        """Whether an iterative solver's own error is not small beside the residuals, as on an exact fit."""
        iterated = self.ordinary and not self.choice.solver.direct
        return iterated and self.problem.sse(self.solution.w) > (1 + _SLOPPY) * self.scaled.least_sse


def solve(
    posed: Posed, choice: SolverChoice, options: SolverOptions, progress: Progress, kept_steps: int = 0
) -> GroupFit:
    problem = posed.problem
    choice.check(problem.needs)
    if choice.name != "irls":
        hold_scale(posed)
    start = solving.starting_point(posed.terms, problem, options.init, options.seed)
    solution = solving.run(problem, choice, solving.stopping_of(options), start, options.seed, progress, kept_steps)
    coordinates = problem.coordinates
    w = solution.w
    if (posterior := posed.tuning.posterior) is not None and len(posterior.weights) > 1:
        w = coordinates.point(coordinates.centred(w) + posterior.shift)
    estimate = Estimate(coordinates.centred(w), coordinates.centre, problem.sse(w), problem.summary.count)
    if isinstance(problem, LikelihoodProblem):
        check_exists(posed.terms, problem)
        valid = solution.converged and problem.needs == {problem.loss.name}
        bread = problem.bread_at(w) if valid else None
        estimate = LikelihoodEstimate(**vars(replace(estimate, bread=bread)), loss=problem.loss)
    if posed.absorption is not None:
        estimate = replace(estimate, absorbed=posed.absorption.effects.rank.parameters)
    if posed.instrumentation is not None:
        structural = posed.instrumentation.structural.columns(posed.terms.kept)
        estimate = replace(
            estimate, sse=float(structural.sse(float(estimate.centred[0]), estimate.centred[1:], estimate.centre))
        )
    fit = GroupFit(**vars(posed), choice=choice, solution=solution, estimate=estimate)
    return replace(fit, estimate=replace(estimate, bread=_bread(fit))) if isinstance(problem, QuadraticProblem) else fit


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
