"""Time a run fairly: with the set-up that it needs from parsed rows onwards, and often enough to be steady."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median
from time import perf_counter, thread_time
from typing import Any, NamedTuple

from linfit.design.selection import RowJob, Selection
from linfit.numerics.linalg import Floats
from linfit.objectives.meter import Work
from linfit.objectives.problem import Problem
from linfit.solvers._driver import Stopping
from linfit.solvers._outside import BudgetedSolver
from linfit.solvers._solution import Solution, Status
from linfit.solvers._solver import Solver
from linfit.summary.dataset import Dataset

REPEAT_SECONDS = 0.08  # that may be spent on timing one short piece of work again
_ENOUGH = 5  # timings, if they are steady
_MOST = 31
_WARMING_STEPS = 2
_STEADY = 0.03  # the median distance from the median, as a share of it


@dataclass(frozen=True)
class SharedCosts:
    """Seconds of the work that is done once for all the runs of a race, and charged to each run that needs it."""

    summary: float
    rows: float  # of encoding and storing them

    def charged_to(self, solver: Solver, solution: Solution) -> dict[str, float]:
        summary = {"summary": self.summary} if solver.summarised else {}
        rows = {"rows": self.rows} if solution.passes or solver.reads_rows else {}
        return {**summary, **rows, **solution.set_up}


@dataclass(frozen=True, eq=False)
class TimedRun:
    """One seed's run. Of several timings of it, the solution is the median one."""

    seed: int
    solution: Solution
    set_up: dict[str, float]
    timings: list[float]  # each one's seconds to the finish, with its set-up; none if it did not finish
    setup_seconds: float  # of compiling, in all timings
    referee_seconds: float

    @property
    def total_seconds(self) -> float:
        return sum(self.set_up.values()) + self.solution.seconds


def timed_run(
    first: Solution,
    run_again: Callable[[], Solution],
    seed: int,
    charged: Callable[[Solution], dict[str, float]],
    allowance: float,
) -> TimedRun:
    """Repeats a run that finishes for as long as the `allowance` of seconds lasts, or until its time is steady."""

    def to_finish(solution: Solution) -> float:
        assert solution.finish is not None
        return sum(solution.set_up.values()) + solution.finish.seconds

    solutions = [first]
    timings = []
    chosen = first
    if _finished(first):
        again = _repeated(run_again, to_finish, first.seconds, allowance)
        solutions += again
        warm = sorted(again or [first], key=to_finish)
        chosen = warm[(len(warm) - 1) // 2]
        timings = [sum(charged(each).values()) + each.finish.seconds for each in warm if each.finish]
    return TimedRun(
        seed,
        chosen,
        charged(chosen),
        timings,
        sum(each.setup_seconds for each in solutions),
        sum(each.referee_seconds for each in solutions),
    )


def whole_run_again(problem: Problem, run: Callable[[Problem], Solution]) -> Solution:
    """A quadratic loses its factors and spectrum first, so that those are timed again too."""
    if problem.loss.rowwise:
        return run(problem)
    fresh = copy.copy(problem)
    for name, kept in vars(problem).items():
        if isinstance(kept, Work):
            delattr(fresh, name)
    return run(fresh)


def last_run_again(problem: Problem, solver: BudgetedSolver, first: Solution, start: Floats, seed: int) -> Solution:
    """Only at the budget with which it finished."""
    assert first.finish is not None
    finish = solver.judged(problem, start, seed, first.finish.iterations).progress
    seconds = finish.seconds if finish.iterations == first.iterations else first.seconds
    return replace(first, finish=finish, seconds=seconds, setup_seconds=0.0, referee_seconds=0.0)


def warm_up(problem: Problem, run: Callable[..., Solution]) -> Solution:
    """Take a few steps off the clock, since a solver may compile or load code as it goes."""
    return run(problem, stopping=Stopping(max_iter=_WARMING_STEPS))


def summary_seconds(dataset: Dataset) -> float:
    """Summarise the rows again, with a clock on everything but their parsing."""
    timings: list[float] = []
    began = perf_counter()
    while not timings or (perf_counter() - began < REPEAT_SECONDS / 2 and not _is_steady(timings)):
        timed = dataset.reader.reduce(_Clocked(dataset.job), "timing the summary")
        assert timed is not None
        timings.append(timed.seconds)
    return median(timings)


class _Timed(NamedTuple):
    result: Any
    seconds: float


@dataclass(frozen=True)
class _Clocked:
    """A thread's own clock stops while it waits for the threads that parse."""

    job: RowJob[Any]

    def map(self, selection: Selection) -> _Timed:
        began = thread_time()
        result = self.job.map(selection)
        return _Timed(result, thread_time() - began)

    def merge(self, first: _Timed, second: _Timed) -> _Timed:
        began = thread_time()
        result = self.job.merge(first.result, second.result)
        return _Timed(result, first.seconds + second.seconds + thread_time() - began)


def _finished(solution: Solution) -> bool:
    return solution.finish is not None and solution.status is not Status.DIVERGED


def _repeated(
    run: Callable[[], Solution], seconds_of: Callable[[Solution], float], cost: float, allowance: float
) -> list[Solution]:
    solutions: list[Solution] = []
    deadline = perf_counter() + allowance
    while perf_counter() + cost <= deadline and not _is_steady([seconds_of(each) for each in solutions]):
        solution = run()
        if not _finished(solution):  # its time ran out, or it has a randomness of its own
            break
        solutions.append(solution)
        cost = solution.seconds + solution.referee_seconds
    return solutions


def _is_steady(timings: list[float]) -> bool:
    if len(timings) < _ENOUGH:
        return False
    middle = median(timings)
    return len(timings) >= _MOST or median(abs(each - middle) for each in timings) <= _STEADY * middle
