"""Run a solver: time its own work, record its trace, and decide its status."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from time import perf_counter

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.certificate import Certificate
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Breakdown, Solver, Step
from linfit.solvers._stopping import Stopping
from linfit.solvers._trace import Point, Trace

# Tuned momentum can rise to about κ times its starting gap and still converge, so only far more than that
# is divergence.
_DIVERGED = 1e12
_PATIENCE = 2000
_LUCK = 100  # a noisy run can pass close to the minimum early, and take this many times as long to do better
_REPORT_SECONDS = 0.1
_OUT_OF_TIME = "it used all its time"


class Status(StrEnum):
    """How a run ended."""

    RUNNING = "running"
    CONVERGED = "converged"
    MAX_ITER = "max_iter"  # out of iterations or time
    STALLED = "stalled"
    DIVERGED = "diverged"
    SKIPPED = "skipped"  # it never began


Watcher = Callable[[int, int, float], None]  # iteration, budget, gap


@dataclass
class Solution:
    """Where a run ended, why, and at what cost."""

    w: Floats
    status: Status = Status.RUNNING
    reason: str | None = None
    iterations: int = 0
    passes: int = 0
    gap: float = math.inf
    seconds: float = 0.0
    setup_seconds: float = 0.0
    referee_seconds: float = 0.0
    trace: Trace = field(default_factory=Trace)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def out_of_time(self) -> bool:
        return self.reason == _OUT_OF_TIME


def drive(
    problem: Problem,
    solver: Solver,
    stopping: Stopping,
    start: Floats,
    seed: int = 0,
    watcher: Watcher | None = None,
) -> Solution:
    with np.errstate(all="ignore"):  # overflow is how divergence looks; the status reports it
        return _Run(problem, solver, stopping, start).finish(seed, watcher)


class _Run:
    def __init__(self, problem: Problem, solver: Solver, stopping: Stopping, start: Floats) -> None:
        self.problem, self.solver, self.stopping = problem, solver, stopping
        self.tolerance, self.budget = stopping.tolerance(problem, solver), stopping.budget(problem, solver)
        self.solution = Solution(start)
        began = perf_counter()
        solver.prepare()
        self.solution.setup_seconds = perf_counter() - began
        self.began = perf_counter()
        self.step, self.before = Step(start), start
        self.certificate = problem.certify(start)
        self.first_value = self.certificate.value
        self.best_gap, self.best_value, self.improved = self.certificate.gap, self.certificate.value, 0
        self.condition = 1.0 if solver.direct else min(problem.spectrum.condition, 1e100)

    def finish(self, seed: int, watcher: Watcher | None) -> Solution:
        solution, trace = self.solution, self.solution.trace
        self._record()
        steps = self.solver.steps(self.problem, solution.w.copy(), np.random.default_rng(seed))
        reported = self.began
        while solution.status is Status.RUNNING:
            before = perf_counter()
            try:
                step = next(steps)
            except (StopIteration, Breakdown) as end:
                solution.status, solution.reason = Status.STALLED, str(end) or "it has no further step to take"
                break
            now = perf_counter()
            solution.seconds += now - before
            solution.iterations += 1
            solution.passes += step.passes
            previous, self.before, self.step = self.certificate, self.step.w, step
            self.certificate = self.problem.certify(step.w, step.dual)
            trace.mark(self.certificate.gap, solution.seconds)
            solution.status, solution.reason = self._status(previous, now)
            if trace.wants(solution.iterations):
                self._record()
            if watcher is not None and now - reported > _REPORT_SECONDS:
                reported = now
                watcher(solution.iterations, self.budget, self.certificate.gap)
        if trace.points[-1].iteration != solution.iterations:
            self._record()
        solution.w, solution.gap = self.step.w, self.certificate.gap
        solution.referee_seconds = perf_counter() - self.began - solution.seconds
        return solution

    def _status(self, previous: Certificate, now: float) -> tuple[Status, str | None]:
        certificate, iteration = self.certificate, self.solution.iterations
        descending = not self.problem.loss.rowwise and not self.solver.direct
        if not certificate.value < (
            _DIVERGED * self.condition * max(self.first_value, 1.0) if descending else math.inf
        ):
            return Status.DIVERGED, "its loss grew without bound"
        if self._measure(previous) <= self.tolerance:
            return Status.CONVERGED, None
        if self.solver.direct and not certificate.exact:
            return Status.STALLED, "rounding errors spoiled its answer"
        if certificate.exact and (self.solver.direct or (self.stopping.rule == "gap" and self.tolerance)):
            return Status.CONVERGED, None
        if iteration >= self.budget:
            return Status.MAX_ITER, "it used all its iterations"
        if now - self.began >= self.stopping.max_seconds:
            return Status.MAX_ITER, _OUT_OF_TIME
        if certificate.gap < self.best_gap or certificate.value < self.best_value:
            self.best_gap, self.best_value = (
                min(certificate.gap, self.best_gap),
                min(certificate.value, self.best_value),
            )
            self.improved = iteration
        luck = _LUCK if self.solver.stochastic else 1
        patience = max(_PATIENCE, luck * self.improved, 20 * math.sqrt(self.condition) * luck)
        climbing = not self.solver.stochastic and certificate.value > max(previous.value, self.first_value)
        if iteration - self.improved > patience and not climbing:
            return Status.STALLED, "its loss stopped falling"
        return Status.RUNNING, None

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
        w, rate, solution = self.step.w, self.step.learning_rate, self.solution
        sse = self.problem.sse(w)
        point = Point(
            solution.iterations,
            solution.seconds,
            sse,
            self.problem.log_likelihood(w),
            self.certificate.gap,
            self.stopping.length(self.problem.subgradient(w)),
            self.stopping.length(w - self.before) if solution.iterations else math.nan,
            math.nan if rate is None else float(rate),
        )
        solution.trace.add(point, w)
