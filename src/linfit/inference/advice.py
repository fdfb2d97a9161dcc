"""Explain a slow or failed run, and say what would help. Each remedy answers a cause that was found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit.errors import Note, listed, note, quoted, warning
from linfit.estimation.solver_choice import SolverChoice
from linfit.inference.curvature import blamed
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.solvers import _registry as registry
from linfit.solvers._curvature import Curvature
from linfit.solvers._first_order import FirstOrder
from linfit.solvers._solution import Solution, Status
from linfit.solvers._solver import Breakdown, Solver

SLOW_ITERATIONS = 1000
_ILL_CONDITIONED = 100
_LOOSE_GAP = 1e-5
_ROUNDING_GAP = 1e-9  # a run that stalls below this has met rounding errors
_FAR_SHORTER = 5  # than the usual step
_STEADY_SHARE = 0.9  # of iterations that lower the gap
_LESS = "less momentum"
_MOST_TERMS = 2000  # for which the Hessian of a loss on rows is formed only to explain a run


class Finding(NamedTuple):
    """A cause as a sentence, and a change that answers it, as words that follow "Try". Either may be empty."""

    cause: str = ""
    remedy: str = ""


def run_notes(problem: Problem, names: Sequence[str], choice: SolverChoice, solution: Solution) -> Iterator[Note]:
    """What `fit` says of a run that failed, stopped early or was slow."""
    name = choice.name
    slow = solution.iterations > SLOW_ITERATIONS
    why = explain(problem, names, choice, solution) if slow or not solution.converged else ""
    when = f"iteration {solution.iterations:,}"
    gap = f"its gap, (loss − least)/least, is still {solution.gap:.2g}"
    if solution.status is Status.DIVERGED:
        yield warning(f"{name} diverged at {when}. {why}".strip())
    elif not solution.converged:
        yield warning(f"{name} did not converge: at {when} {solution.reason}, and {gap}. {why}".strip())
    elif solution.gap > _LOOSE_GAP and not choice.solver.direct and _is_at_rounding_floor(solution):
        yield warning(f"rounding errors limit this fit: {gap}. Look for extreme values in the target.")
    elif solution.gap > _LOOSE_GAP and not choice.solver.direct:
        yield warning(f"{name} met its stop rule, but {gap}. Use --stop gap with a lower --tol.")
    elif slow and why:
        yield note(f"{name} needed {solution.iterations:,} iterations. {why}")


def explain(problem: Problem, names: Sequence[str], choice: SolverChoice, solution: Solution) -> str:
    """The causes and the remedies, as sentences."""
    with np.errstate(all="ignore"):
        findings = _Run(problem, names, choice, solution).findings()
    causes = [each.cause for each in findings if each.cause]
    if solution.converged and not causes:
        return ""
    remedies = list(dict.fromkeys(each.remedy for each in findings if each.remedy))
    return " ".join([*causes, f"Try {', or '.join(remedies)}." if remedies else ""]).strip()


def _is_at_rounding_floor(solution: Solution) -> bool:
    """The driver counts a run with a loose gap as finished only if no solver could come nearer."""
    return (
        solution.gap > solution.tolerance
        and solution.finish is not None
        and solution.finish.iterations == solution.iterations
    )


@dataclass(frozen=True, eq=False)
class _Run:
    problem: Problem
    names: Sequence[str]
    choice: SolverChoice
    solution: Solution

    def findings(self) -> list[Finding]:
        if self.solution.status is Status.DIVERGED or self._is_thrown_out:
            return [self._instability(), self._raw_columns(), self._other_solver()]
        if self.solution.status is Status.STALLED and self.solution.gap < _ROUNDING_GAP and not self.solver.direct:
            reachable = 10.0 ** math.ceil(math.log10(max(self.solution.gap, 1e-30)) + 0.5)
            return [Finding("Rounding errors allow it no nearer.", f"--stop gap --tol {reachable:g}")]
        if not self.solver.stepped:
            return [self._budget(), self._other_solver()]
        if swinging := self._swinging():
            return [swinging, self._budget(), self._other_solver()]
        return [self._valley(), self._steps(), self._raw_columns(), self._budget(), self._other_solver()]

    @property
    def solver(self) -> Solver:
        return self.choice.solver

    @property
    def given_rate(self) -> float | None:
        return getattr(self.solver, "learning_rate", None)

    @property
    def _is_thrown_out(self) -> bool:
        """A loss with a bounded slope cannot diverge. Steps that are far too long leave it above its start."""
        values = self.solution.trace.values
        return bool(self.given_rate) and self.problem.loss.rowwise and values[-1] > values[0]

    @cached_property
    def curvature(self) -> Curvature | None:
        """Where the run ended. A loss with kinks has none."""
        problem = self.problem
        if not problem.loss.rowwise:
            return Curvature.of(problem, self.solver.stochastic)
        if not problem.loss.smooth or problem.size > _MOST_TERMS:
            return None
        curvature = Curvature.at(problem, self.solution.w, self.solver.stochastic)
        try:
            return curvature if curvature.spectrum.largest > 0 else None
        except (Breakdown, np.linalg.LinAlgError):
            return None

    def _instability(self) -> Finding:
        rate = self.given_rate
        if not rate:
            return Finding()
        stable = self.solver.stable_rate(self.problem)
        if stable is None or rate < stable:
            if self._momentum and rate * self._start_curvature < 2:
                return Finding(
                    f"Its learning rate is stable alone, but not with the momentum {self._momentum:g}.", _LESS
                )
            cause = f"At the learning rate {rate:g}, its steps overshoot."
        elif isinstance(self.solver, FirstOrder) and self.solver.stochastic:
            smoothness = self.solver.smoothness(self.problem)
            batch = "row" if self.solver.batch(self.problem) == 1 else "batch"
            cause = f"The loss of one {batch} curves by up to {smoothness:.3g}, {self._limit(stable, smoothness)}"
        else:
            columns = listed(map(quoted, blamed(self.problem, self.names, steepest=True)))
            largest = self.problem.spectrum.largest
            cause = f"The loss is steepest along {columns} (eigenvalue {largest:.3g}), {self._limit(stable, largest)}"
        return Finding(cause, "dropping --learning-rate")

    def _limit(self, stable: float, curvature: float) -> str:
        """Shows the division, whose numerator is 2 unless there is momentum."""
        certainty = "sure to be stable" if self.solver.stochastic else "stable"
        division = f"{stable * curvature:.3g}/{curvature:.3g} = {stable:.3g}"
        return (
            f"so {self.choice.name} is {certainty} only at learning rates below {division}, not at {self.given_rate:g}."
        )

    def _valley(self) -> Finding:
        """It slows only the solvers that use no Hessian, and only if it lies among the coefficients that still move."""
        problem = self.problem
        if self.solver.direct:
            condition = problem.spectrum.condition
            return Finding(f"The Hessian's condition number is {condition:.3g}." if condition > 1e8 else "")
        if self.solver.second_order or self.curvature is None:
            return Finding()
        if not problem.smooth:
            return self._valley_of_free_terms()
        condition = self.curvature.spectrum.condition
        if not condition > _ILL_CONDITIONED:
            return Finding()
        cause = f"The Hessian's condition number is {condition:.3g}: the loss is a narrow valley"
        if problem.spectrum.condition < condition / 10:  # the rows' weights in the Hessian make it so
            return Finding(f"{cause}.")
        return Finding(f"{cause}, nearly flat {_where(blamed(problem, self.names, steepest=False))}.")

    def _valley_of_free_terms(self) -> Finding:
        """A lasso or a bound holds the others still, so their curvature does not matter."""
        problem, w = self.problem, self.solution.w
        inside = ((problem.lasso == 0) | (w != 0)) & (problem.lower < w) & (w < problem.upper)
        free = np.flatnonzero(inside | (problem.subgradient(w) != 0))
        if not 0 < len(free) <= _MOST_TERMS or problem.size > _MOST_TERMS:
            return Finding()
        values, vectors = np.linalg.eigh(problem.expansion(w).hessian[np.ix_(free, free)])
        condition = values[-1] / values[0] if values[0] > 1e-14 * values[-1] else math.inf
        if not condition > _ILL_CONDITIONED:
            return Finding()
        shares = np.abs(vectors[:, 0]) * problem.column_sizes[free]
        where = _where([self.names[free[j]] for j in np.argsort(-shares) if shares[j] >= 0.3 * shares.max()])
        return Finding(
            f"On the {len(free):,} coefficients that are free to move, the Hessian's condition number is "
            f"{condition:.3g}: the loss is nearly flat {where}."
        )

    @cached_property
    def _momentum(self) -> float:
        """β, unless the solver has tuned it to the curvature."""
        solver = self.solver
        if not (
            isinstance(solver, FirstOrder) and self.curvature and {"momentum", "beta1"} & set(solver.constant_names)
        ):
            return 0.0
        if not (solver.learning_rate or getattr(solver, solver.constant_names[0])):
            return 0.0
        return next(iter(solver.plan(self.problem, self.curvature).constants), getattr(solver, "momentum", 0) or 0.0)

    @property
    def _start_curvature(self) -> float:
        assert isinstance(self.solver, FirstOrder)
        start = Curvature.at(self.problem, np.zeros(self.problem.size), self.solver.stochastic)
        return self.solver.smoothness(self.problem, start)

    def _swinging(self) -> Finding | None:
        """Swings die down by the factor β in each step. If that accounts for the gap's fall, nothing else slowed it."""
        points = self.solution.trace.points
        if not self._momentum or self._falls_steadily or not 0 < self.solution.gap < math.inf:
            return None
        assert isinstance(self.solver, FirstOrder)
        updates = self.solution.iterations * self.problem.summary.count / self.solver.batch(self.problem)
        if math.log(max(self._later_gaps) / points[0].gap) > updates / 2 * math.log(self._momentum) + math.log(100):
            return None
        cause = f"With the momentum {self._momentum:g} it swings about the minimum, and the swings die down slowly."
        return Finding(cause, _LESS)

    def _steps(self) -> Finding:
        rate = self.given_rate
        if self.solver.direct or self.solver.second_order:
            return Finding()
        if not self.problem.loss.smooth or (self.choice.name == "subgradient" and self.problem.penalty.lasso):
            cause = "The loss has kinks, so steps must shrink as they near the minimum, and the gap falls slowly."
            return Finding(cause, "dropping --learning-rate" if rate else "")
        if (
            rate
            and self._usual_rate
            and rate * _FAR_SHORTER < self._usual_rate
            and self._falls_steadily
            and not self._is_noisy
        ):
            cause = f"The learning rate {rate:g} is too small: about {self._usual_rate:.2g} suits this curvature."
            return Finding(cause, "dropping --learning-rate")
        if self._is_noisy:
            return self._noise()
        if rate and self._overshoots(rate):
            return Finding(f"At the learning rate {rate:g}, its steps overshoot.", "dropping --learning-rate")
        if self._decay_was_asked and self._last_rate * _FAR_SHORTER < self._usual_rate:
            flag = "--schedule" if getattr(self.solver, "decay", None) is None else "--decay"
            return Finding(f"Its learning rate has decayed to {self._last_rate:.2g}.", f"dropping {flag}")
        return Finding()

    def _noise(self) -> Finding:
        first_rate = self.solution.trace.points[1].learning_rate
        if self._last_rate == first_rate:
            cause = "At a constant learning rate, the noise of single batches never dies down."
            return Finding(cause, "--schedule decay")
        return Finding("The noise of single batches dies down only as the learning rate decays.")

    def _raw_columns(self) -> Finding:
        problem = self.problem
        if not problem.textbook or self.solver.second_order:
            return Finding()
        scaled = QuadraticProblem(problem.summary, problem.intercept, problem.penalty, singular=problem.singular)
        if problem.spectrum.condition < 10 * scaled.spectrum.condition or self.given_rate:
            return Finding()  # a given learning rate means something else on other columns
        return Finding(remedy="dropping --textbook, so that columns are centred and scaled")

    def _budget(self) -> Finding:
        """More of it helps only a run that used it up while it was still gaining."""
        if self.solution.status is not Status.MAX_ITER or not self._is_gaining:
            return Finding()
        return Finding(remedy="a larger --max-seconds" if self.solution.out_of_time else "a larger --max-iter")

    def _other_solver(self) -> Finding:
        default = registry.default_for(self.problem.needs)
        return Finding(remedy=f"--solver {default}") if default not in (None, self.choice.name) else Finding()

    @cached_property
    def _later_gaps(self) -> list[float]:
        half = self.solution.iterations // 2
        return [point.gap for point in self.solution.trace.points if point.iteration >= half]

    @property
    def _falls_steadily(self) -> bool:
        changes = np.diff(self._later_gaps)
        return not len(changes) or float(np.mean(changes < 0)) >= _STEADY_SHARE

    @property
    def _is_gaining(self) -> bool:
        """Whether the later half of the run brought a better point than the earlier half."""
        points = self.solution.trace.points
        values = self.solution.trace.values
        half = next(place for place, point in enumerate(points) if point.iteration > self.solution.iterations // 2)
        if self._is_noisy:
            return self._last_rate < points[1].learning_rate
        return self.solution.iterations < 10 or min(values[half:]) < min(values[:half])

    @property
    def _last_rate(self) -> float:
        return self.solution.trace.points[-1].learning_rate

    @property
    def _decay_was_asked(self) -> bool:
        given = getattr(self.solver, "decay", None) is not None
        return given or (getattr(self.solver, "schedule", None) == "decay" and not self.solver.stochastic)

    @cached_property
    def _usual_rate(self) -> float:
        """About the learning rate that the solver would have chosen. 0 if there is no telling."""
        curvature = self.curvature
        if curvature is None or self.choice.name not in registry.built_in():
            return 0.0
        if isinstance(self.solver, FirstOrder):
            return replace(self.solver, learning_rate=None).plan(self.problem, curvature).rate
        return 1 / (3 * curvature.of_a_row if self.solver.stochastic else curvature.spectrum.largest)

    @cached_property
    def _is_noisy(self) -> bool:
        """Whether the noise of batches, and not the distance still to go, makes up the gap."""
        solver = self.solver
        if not (isinstance(solver, FirstOrder) and solver.stochastic) or self.curvature is None:
            return False
        points = self.solution.trace.points
        epochs = np.diff([point.iteration for point in points])
        updates = self.problem.summary.count / solver.batch(self.problem)
        rates = np.array([point.learning_rate for point in points[1:]])
        plan = solver.plan(self.problem, self.curvature)
        travel = solver.stride(self.problem, self.curvature, plan) / plan.rate * updates * float(epochs @ rates)
        noiseless_gap = points[0].gap * math.exp(-2 * self.curvature.spectrum.least * travel)  # at the most
        if noiseless_gap < self.solution.gap / 10:
            return True
        return len(self._later_gaps) > 5 and not self._falls_steadily

    def _overshoots(self, rate: float) -> bool:
        stable = self.solver.stable_rate(self.problem)
        if stable is not None and not self.solver.stochastic:
            return rate > 0.98 * stable and rate > self._usual_rate
        return 0 < 2 * self._usual_rate < rate and not self._falls_steadily


def _where(names: Sequence[str]) -> str:
    columns = list(map(quoted, names))
    return f"along {columns[0]}" if len(columns) == 1 else f"where {listed(columns)} trade against each other"
