"""One group on its way through `fit`: solved, then given whatever uncertainty is valid for it."""

import copy
import math

import numpy as np

from linfit.errors import Caution, UsageError, listed, quoted
from linfit.estimation.estimate import Estimate
from linfit.inference import restriction, robust_errors
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.quadratic import QuadraticProblem
from linfit.objectives.robust import RobustProblem
from linfit.results.model import Fit
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping
from linfit.workflows import advice, solving, tuning
from linfit.workflows.case import Case
from linfit.workflows.solving import SolverChoice

_LOOSE_GAP = 1e-5
_SLOPPY = 1e-3  # of the least SSE
_FAINT_RIDGE = 1e11  # a condition number
_NEARLY_DEPENDENT = 1000  # a variance inflation factor


class Attempt:
    def __init__(self, case: Case, entry: SolverChoice) -> None:
        self.case, self.entry = case, entry
        self.curve = tuning.settle(case)
        self.scaled = case.problem()
        self.problem = case.problem(textbook=True) if case.study.settings.textbook else self.scaled
        self.refined = False
        if objection := entry.objection(self.problem.needs):
            raise UsageError(f"{objection}.")

    @property
    def converged(self) -> bool:
        return self.solution.status == "converged"

    @property
    def ordinary(self) -> bool:
        """Whether this is plain least squares, solved."""
        return self.converged and self.problem.needs == {"squared"}

    def solve(self) -> None:
        case, problem, settings, warm = self.case, self.problem, self.case.study.settings, None
        if self.curve is not None and self.entry.solver.coordinatewise and not settings.textbook:
            slopes = self.curve.slopes[:, self.curve.choice(settings.cv_rule or "min")]
            warm = np.append(case.summary.mean[-1] * problem.intercept, slopes)
        start = solving.starting_point(case, problem, settings.seed, warm)
        self.solution = solution = solving.run(case, problem, self.entry, start, settings.seed)
        self.estimate = Estimate(
            problem.coordinates.centred(solution.w), problem.coordinates.centre, problem.sse(solution.w)
        )
        if self.converged:
            self._add_uncertainty()
        self._remark()

    def fit(self) -> Fit:
        case, estimate = self.case, self.estimate
        assert case.tally.extremes is not None
        least, greatest = case.tally.extremes
        numbers = (estimate.centre, estimate.line, estimate.factor, estimate.sigma, estimate.df)
        return Fit(case.terms, *numbers, case.tally.levels, -least, greatest, case.relations())

    def _add_uncertainty(self) -> None:
        case, scaled, estimate = self.case, self.scaled, self.estimate
        count = case.summary.count
        if isinstance(scaled, RobustProblem):
            estimate.df = count - scaled.size
            if estimate.df > 0 and scaled.loss.name == "huber":
                estimate.factor = robust_errors.huber(scaled, self.solution.w)
            elif estimate.df > 0:
                estimate.factor = robust_errors.quantile(scaled, self._solve_at)
            if estimate.factor is None:
                case.notes.append(Caution("too many rows are fitted exactly for this loss to have standard errors."))
        elif not isinstance(scaled, QuadraticProblem):
            return
        elif "bayes" in case.sections:
            estimate.sigma, estimate.df = case.sections["bayes"]["noise_sd"], math.inf
            estimate.factor = estimate.sigma * scaled.bread
        elif self.ordinary and not self.entry.solver.direct and estimate.sse > (1 + _SLOPPY) * scaled.least_sse:
            case.notes.append(
                Caution(
                    f"{self.entry.name}'s own error is not small beside the residuals, so standard errors and tests "
                    "are left out. Use --solver qr."
                )
            )
        elif not case.shrunk and all(each.sense == "=" for each in case.constraints):
            unit = restriction.bread(scaled) if case.constraints else scaled.bread
            estimate.use_classical_errors(unit, count)

    def _solve_at(self, quantile: float) -> Floats:
        assert isinstance(self.scaled, RobustProblem)
        nearby = copy.copy(self.scaled)
        nearby.loss = Quantile(quantile)
        return drive(nearby, self.entry.solver, Stopping(), self.solution.w).w

    def _remark(self) -> None:
        case, solution, name = self.case, self.solution, self.entry.name
        slow = solution.iterations > advice.SLOW_ITERATIONS
        why = advice.explain(self.problem, case.labels, self.entry, solution) if slow or not self.converged else ""
        when, gap = f"iteration {solution.iterations:,}", f"its gap, (loss − least)/least, is still {solution.gap:.2g}"
        if solution.status == "diverged":
            case.notes.append(Caution(f"{name} diverged at {when}. {why}"))
        elif not self.converged:
            case.notes.append(Caution(f"{name} did not converge: at {when} {solution.reason}, and {gap}. {why}"))
        elif solution.gap > _LOOSE_GAP and not self.entry.solver.direct:
            case.notes.append(Caution(f"{name} met its stop rule, but {gap}. Use --stop gap with a lower --tol."))
        elif slow and why:
            case.notes.append(f"{name} needed {solution.iterations:,} iterations. {why}")
        kept = len(case.removed) < len(case.dependences) and case.summary.count > self.scaled.size
        if kept and case.penalty.ridge and self.scaled.spectrum.condition > _FAINT_RIDGE:
            case.notes.append(
                Caution("this penalty is too weak to separate dependent columns from rounding. Raise it.")
            )
        if self.ordinary:
            inflation = (self.scaled.inverse_factor[int(self.scaled.intercept) :] ** 2).sum(axis=1)
            if inflation.max(initial=0) > _NEARLY_DEPENDENT:
                names = listed(quoted(case.names[j]) for j in np.flatnonzero(inflation > _NEARLY_DEPENDENT))
                inflated = f"variance inflated up to {inflation.max():.2g} times"
                case.notes.append(
                    Caution(f"{names}: nearly dependent on other terms ({inflated}), so hard to tell apart.")
                )
