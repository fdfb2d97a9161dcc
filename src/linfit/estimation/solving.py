"""Run a solver on one group's problem, and make its solution an estimate."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit.errors import DataError, UsageError, outside_code
from linfit.estimation import solver_choice
from linfit.estimation.estimate import Estimate
from linfit.estimation.posing import Posed as Posed
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem, has_likelihood
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.solver_options import SolverOptions
from linfit.reading.source import Progress
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, Stopping, drive
from linfit.solvers._solver import Unsupported

_NO_SCALE = 1e-8  # of the target's spread
_SLOPPY = 1e-3  # of the least SSE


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
    start = starting_point(posed.terms, problem, options.init, options.seed)
    solution = run(problem, choice, stopping_of(options), start, options.seed, progress, kept_steps)
    coordinates = problem.coordinates
    w = solution.w
    if (posterior := posed.tuning.posterior) is not None and len(posterior.weights) > 1:
        w = coordinates.point(coordinates.centred(w) + posterior.shift)
    estimate = Estimate(coordinates.centred(w), coordinates.centre, problem.sse(w), problem.summary.observations)
    if posed.absorption is not None:
        estimate = replace(estimate, absorbed=posed.absorption.effects.rank.parameters)
    if has_likelihood(problem):
        from linfit.estimation.likelihood_fit import likelihood_estimate

        estimate = likelihood_estimate(posed.terms, problem, solution, estimate)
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
    return scaled.bread if scaled.has_errors else None


def starting_point(terms: KeptTerms, problem: Problem, init: object, seed: int) -> Floats:
    """Zero, unless --init says otherwise. Zero on scaled columns is the target's mean."""
    w: Floats = np.zeros(problem.size)
    word = init if isinstance(init, str) else None
    if word == "random":
        w = np.random.default_rng([seed, 1]).standard_normal(problem.size)
    elif init is not None and word != "zeros":
        values = _starting_values(init, terms.labels)
        w = problem.coordinates.point(terms.basis.line(values if problem.intercept else np.append(0.0, values)))
    return problem.proximal(w, 0)


def stopping_of(options: SolverOptions) -> Stopping:
    return Stopping(options.stop, options.tol, options.norm, options.max_iter)


def run(
    problem: Problem,
    choice: SolverChoice,
    stopping: Stopping,
    start: Floats,
    seed: int,
    progress: Progress,
    kept_steps: int = 0,
) -> Solution:
    def watch(iteration: int, budget: int, gap: float) -> None:
        progress(f"{choice.name}: iteration {iteration:,}, gap {gap:.1e}", math.nan)

    if choice.solver.direct:
        stopping = Stopping(finish_gap=stopping.finish_gap)
    own = choice.name in registry.built_in() and choice.solver.stepped
    kind = "plug-in solver" if choice.solver.stepped else "solver"
    try:
        with nullcontext() if own else outside_code(f"the {kind} {choice.name} failed"):
            return drive(problem, choice.solver, stopping, start, seed, watch, kept_steps)
    except Unsupported as error:
        raise Unsupported(f"{choice.name} cannot take this problem: {str(error).rstrip('.')}.") from None


def _starting_values(given: Any, names: Sequence[str]) -> Floats:
    """A value for every term in order, or NAME=VALUE for some, the others being 0."""
    if isinstance(given, str):
        named = re.findall(r"\s*(.+?)=([^,=]*)(?:,|$)", given)
        given = dict(named) if named else given.split(",")
    values = np.zeros(len(names))
    try:
        if isinstance(given, Mapping):
            for name, value in given.items():
                from linfit.design.statements import find_term

                values[find_term(name, names)] = float(value)
        else:
            values = np.array([float(value) for value in given])
    except (ValueError, TypeError):
        values[:] = math.nan
    if len(values) != len(names) or not np.isfinite(values).all():
        raise UsageError(f"--init takes zeros, random, NAME=VALUE pairs, or one number for each of {len(names)} terms.")
    return values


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
    if problem.loss.name == "huber":
        from linfit.objectives.robust import RobustProblem

        assert isinstance(problem, RobustProblem)
        minimum = minimum_of(posed)
        if minimum is None:
            raise DataError("Huber's scale did not settle, so there is no one loss to minimise. Try --loss absolute.")
        if problem.misfit(minimum).scale < _NO_SCALE:
            raise DataError(
                "over half of the rows are fitted exactly, so Huber's scale is 0, and a loss at that scale is too flat "
                "for these solvers. Use linfit fit with --solver irls, or --loss absolute."
            )
        problem.hold_scale(minimum)
