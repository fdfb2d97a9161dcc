"""Run a solver: time its own work, record its trace, and decide its status."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, tee
from time import perf_counter

import numpy as np

from linfit.numerics.compiled import SLOWDOWN
from linfit.numerics.linalg import Floats
from linfit.objectives.meter import Meter
from linfit.objectives.problem import NEWTON_GAP, Certificate, NoMinimum, Problem, only_rounding_is_left
from linfit.solvers._outside import BudgetedSolver
from linfit.solvers._solution import MOST_UPDATES, OUT_OF_TIME, Judged, Point, Progress, Solution, Status, Trace, Update
from linfit.solvers._solver import Breakdown, Convergence, Solver, Step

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
__all__ = ["Solution", "Status", "Watcher", "drive"]
# Tuned momentum can rise to about κ times its starting gap and still converge, so only far more than that
# is divergence.
_DIVERGED = 1e12
_PATIENCE = 2000
_SWINGS = 1000  # iterations
_NARROWER = 0.9
_NEWTON_PATIENCE = 30
_BUDGET_PATIENCE = 10  # times the last budget that gave a better answer
_LUCK = 100  # a noisy run can pass close to the minimum early, and take this many times as long to do better
_REPORT_SECONDS = 0.1
_FAR_WITHIN = 1e-6  # of the finish gap; a run that swings through so small a gap leaves it at once
_END = Step(np.zeros(0))
Watcher = Callable[[int, int, float], None]  # iteration, budget, gap


@dataclass(frozen=True)
class Stopping:
    """`max_seconds` limits the run's own time: its set-up and its steps. `finish_gap` is recorded, and ends nothing."""

    rule: str = "gap"
    tol: float | None = None
    norm: str = "l2"
    max_iter: int | None = None
    max_seconds: float = math.inf
    finish_gap: float = math.inf
    work: float = _WORK

    def tolerance(self, problem: Problem, solver: Solver) -> float:
        """By default it is never short of the finish line, unless the rule is not the gap."""
        if self.tol is not None:
            return self.tol
        if not solver.stepped and self.rule == "gap" and self.finish_gap < math.inf:
            return self.finish_gap  # each further digit would cost whole runs
        kinked = not problem.loss.smooth or ("absolute" in solver.accepts and bool(problem.penalty.lasso))
        noisy = solver.convergence is Convergence.SUBLINEAR and (solver.stochastic or kinked or not solver.stepped)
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
        least = 500 if problem.loss.rowwise else 200 if solver.reads_rows or problem.on_rows else 20_000
        return max(least, int(float(f"{self.work / _cost(problem, solver):.1g}")))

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
        cells, overhead = count * (problem.size + _ROWWISE_CELLS), _ROWWISE_OVERHEAD
    else:
        on_rows = solver.reads_rows or problem.on_rows
        cells, overhead = count * (problem.size + 10) if on_rows else problem.matrix.size, _OVERHEAD
    return cells * (SLOWDOWN if solver.interpreted else 1) + overhead


def drive(
    problem: Problem,
    solver: Solver,
    stopping: Stopping,
    start: Floats,
    seed: int = 0,
    watcher: Watcher | None = None,
    kept_steps: int = 0,
) -> Solution:
    """The trace keeps the first `kept_steps` iterates, however large the model."""
    with np.errstate(all="ignore"):  # overflow is how divergence looks; the status reports it
        return _Run(problem, solver, stopping, start, kept_steps).finish(seed, watcher)


class _Run:
    def __init__(self, problem: Problem, solver: Solver, stopping: Stopping, start: Floats, kept_steps: int) -> None:
        self.problem = problem
        self.solver = solver
        self.stopping = stopping
        self.solution = Solution(
            start,
            trace=Trace(kept_steps=kept_steps),
            tolerance=stopping.tolerance(problem, solver),
            budget=stopping.budget(problem, solver),
            convergence=solver.convergence,
        )
        self.spare = stopping.spare_iterations(problem, solver)
        self.meter = Meter()
        self.solution.set_up = self.meter.set_up
        self.step = Step(start)
        self.before = start
        self.certificate = Certificate(math.nan, math.inf, False)
        self.first_value = math.nan
        self.best_gap = math.inf
        self.best_value = math.inf
        self.peak = 0.0  # the greatest gap of the latest swings
        self.least_peak = math.inf
        self.improved = 0  # the last iteration that bettered any of those

    def finish(self, seed: int, watcher: Watcher | None) -> Solution:
        solution = self.solution
        began = perf_counter()
        self.solver.prepare(self.problem)
        solution.setup_seconds = perf_counter() - began
        try:
            self._begin()
            if isinstance(solver := self.solver, BudgetedSolver):
                steps = solver.runs(self.problem, self.step.w, seed, solution.budget, self.stopping.finish_gap)
            else:
                steps = self._steps(seed)
            self._iterate(steps, watcher)
        except (StopIteration, Breakdown, NoMinimum) as end:
            solution.status = Status.STALLED
            solution.reason = str(end) or "it has no further step to take"
        if not solution.trace.points or solution.trace.points[-1].iteration != solution.iterations:
            self._record()
        self._tighten()
        solution.w = self.step.w
        solution.eigenvalue_seconds = self.meter.eigenvalue_seconds
        solution.gap = self.certificate.gap
        solution.value = self.certificate.value
        solution.referee_seconds = max(perf_counter() - began - solution.setup_seconds - solution.seconds, 0.0)
        return solution

    def _begin(self) -> None:
        if not self.solver.second_order:
            self.problem.prepare_referee()
        self.certificate = self.problem.certify(self.step.w)
        self.first_value = self.certificate.value
        self.best_value = self.certificate.value
        self.best_gap = self.certificate.gap
        self._record()
        if self.problem.loss.rowwise and not math.isfinite(self.first_value):
            raise Breakdown("the loss overflows at its starting point")

    def _steps(self, seed: int) -> Iterator[Judged]:
        meter = self.meter
        random = np.random.default_rng(seed)
        with meter:
            steps = self.solver.steps(self.problem, self.step.w.copy(), random)
        for iteration in count(1):
            passes_before = meter.passes
            with meter:
                step = next(steps, _END)
            if step is _END:
                return
            if not hasattr(step, "passes"):
                raise TypeError(f"steps() must yield Step(w), not {type(step).__name__}")
            meter.passes = max(meter.passes, passes_before + step.passes)
            progress = Progress(iteration, math.ceil(round(meter.passes, 6)), meter.seconds)
            yield Judged(step, self.problem.certify(step.w, step.dual), progress)

    def _iterate(self, steps: Iterator[Judged], watcher: Watcher | None) -> None:
        solution = self.solution
        reported = perf_counter()
        while solution.status is Status.RUNNING:
            previous = self.certificate
            self._take(next(steps))
            solution.status, solution.reason = self._status(previous)
            if solution.status is not Status.RUNNING and self._may_be_passing():
                steps, ahead = tee(steps)
                if self._leaves(ahead):
                    solution.finish = None
                    solution.status, solution.reason = self._limit(previous)
            if solution.trace.wants(solution.iterations):
                self._record()
            if watcher is not None and perf_counter() - reported > _REPORT_SECONDS:
                reported = perf_counter()
                watcher(solution.iterations, solution.budget, self.certificate.gap)

    def _take(self, judged: Judged) -> None:
        solution = self.solution
        self.before = self.step.w
        self.step, self.certificate, progress = judged
        solution.iterations, solution.passes, solution.seconds = progress
        if self.step.updates is not None and len(solution.trace.updates) < MOST_UPDATES:
            made = zip(self.step.updates, self.step.batches, strict=False)
            solution.trace.updates += [
                Update(w, solution.iterations, self.problem.rows.places_in_file[rows]) for w, rows in made
            ]
        if self._is_outside(self.certificate.gap):
            solution.finish = None
        solution.trace.unmark(self.certificate.gap)
        self._mark(self.certificate.gap, progress)

    def _is_outside(self, gap: float) -> bool:
        return not gap <= self.stopping.finish_gap

    def _may_be_passing(self) -> bool:
        """Whether a run that is about to end may be only swinging through the finish line."""
        is_inside = self.certificate.gap <= self.stopping.finish_gap < math.inf
        return is_inside and not (self.solver.direct or self.solver.second_order)

    def _leaves(self, ahead: Iterator[Judged]) -> bool:
        """In a quarter as many steps again, which count only if it does.

        Far within the line it is followed only while it rises, and a step that divides zero by zero is no fault.
        """
        last = self.solution.iterations + max(self.solution.iterations // 4, 2)
        gap, far = self.certificate.gap, _FAR_WITHIN * self.stopping.finish_gap
        with suppress(Breakdown, NoMinimum, ArithmeticError, np.linalg.LinAlgError):
            for step, certificate, progress in ahead:
                if gap <= far and (certificate.gap <= gap or np.isnan(step.w).any()):
                    break
                if self._is_outside(gap := certificate.gap):
                    return True
                if progress.iterations >= last:
                    break
        return False

    def _mark(self, gap: float, progress: Progress) -> None:
        solution = self.solution
        solution.trace.mark(gap, progress.seconds)
        if gap <= self.stopping.finish_gap and (solution.finish is None or progress < solution.finish):
            solution.finish = progress

    def _status(self, previous: Certificate) -> tuple[Status, str | None]:
        certificate = self.certificate
        solution = self.solution
        solver = self.solver
        if self._has_diverged():
            gave_nan = solution.iterations == 1 and not solver.stepped and np.isnan(self.step.w).any()
            return Status.DIVERGED, "its answer is not a number" if gave_nan else "its loss grew without bound"
        if self._measure(previous) <= (FULL_GAP if solution.iterations < self.spare else solution.tolerance):
            return Status.CONVERGED, None
        if solver.direct and not certificate.exact:
            return Status.STALLED, "rounding errors spoiled its answer"
        exact = certificate.exact or (solver.second_order and only_rounding_is_left(previous.gap, certificate.gap))
        if exact and (solver.direct or (self.stopping.rule == "gap" and solution.tolerance)):
            if solution.finish is None:  # no solver could come nearer
                solution.finish = Progress(solution.iterations, solution.passes, solution.seconds)
            return Status.CONVERGED, None
        return self._limit(previous)

    def _limit(self, previous: Certificate) -> tuple[Status, str | None]:
        solution = self.solution
        if solution.iterations >= solution.budget:
            return Status.MAX_ITER, "it used all its iterations"
        if solution.seconds + sum(solution.set_up.values()) >= self.stopping.max_seconds:
            return Status.MAX_ITER, OUT_OF_TIME
        if self._has_stalled(previous):
            return Status.STALLED, "its loss stopped falling"
        return Status.RUNNING, None

    def _has_diverged(self) -> bool:
        value = self.certificate.value
        if not math.isfinite(value):
            return True
        rise = value / max(self.first_value, 1.0)
        if rise < _DIVERGED or self.solver.direct:
            return False
        return not self.problem.loss.rowwise and rise >= _DIVERGED * self._condition

    def _has_stalled(self, previous: Certificate) -> bool:
        certificate = self.certificate
        iteration = self.solution.iterations
        if certificate.gap < self.best_gap or certificate.value < self.best_value:
            self.best_gap = min(certificate.gap, self.best_gap)
            self.best_value = min(certificate.value, self.best_value)
            self.improved = iteration
        self.peak = max(self.peak, certificate.gap)
        if self.solver.stepped and not self.solver.stochastic and iteration % _SWINGS == 0:
            if self.peak < _NARROWER * self.least_peak:  # a lucky gap stands for long, while the swings still narrow
                self.least_peak, self.improved = self.peak, iteration
            self.peak = 0.0
        waited = iteration - self.improved
        if not self.solver.stepped:
            return waited > _BUDGET_PATIENCE * (self.improved + 2)
        if self.solver.second_order and self.solution.tolerance:
            return waited > _NEWTON_PATIENCE
        if waited <= _PATIENCE:
            return False
        luck = _LUCK if self.solver.stochastic else 1
        climbing = not self.solver.stochastic and certificate.value > max(previous.value, self.first_value)
        return waited > luck * max(self.improved, 20 * math.sqrt(self._condition)) and not climbing

    @cached_property
    def _condition(self) -> float:
        return min(self.problem.spectrum.condition, 1e100)

    def _measure(self, previous: Certificate) -> float:
        rule = self.stopping.rule
        if rule == "gap":
            return self.certificate.gap
        if rule == "gradient":
            return self.stopping.length(self.problem.subgradient(self.step.w))
        if rule == "step":
            return self.stopping.length(self.step.w - self.before)
        return abs(previous.value - self.certificate.value) / (previous.value or 1.0)

    def _record(self) -> None:
        solution = self.solution
        w = self.step.w
        rate = self.step.learning_rate
        point = Point(
            solution.iterations,
            solution.seconds,
            self.problem.sse(w),
            self.problem.log_likelihood(w),
            self.certificate.gap,
            self.stopping.length(self.problem.subgradient(w)),
            self.stopping.length(w - self.before) if solution.iterations else math.nan,
            math.nan if rate is None else float(rate),
        )
        solution.trace.add(point, w, solution.passes, self.certificate.value)

    def _tighten(self) -> None:
        """Give a gap to the points that were judged before the referee had any bound on the minimum."""
        least = self.certificate.least
        trace = self.solution.trace
        for place, point in enumerate(trace.points):
            if least > 0 and point.gap == math.inf:
                gap = max(trace.values[place] / least - 1, 0.0)
                trace.points[place] = point._replace(gap=gap)
                if point.iteration:
                    self._mark(gap, Progress(point.iteration, trace.passes[place], point.seconds))
