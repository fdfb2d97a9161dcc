"""What gradient methods share: step-size schedules, and running a rule on the summary or on batches."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag
from linfit.options.solving import BatchSize, LearningRate
from linfit.solvers._epochs import Update, visitor
from linfit.solvers._solver import Solver, Step

Schedule = Annotated[str | None, Flag("Solver", "Step sizes.", choices=("constant", "decay"))]

# With η/(1 + d·k), an error that shrank by the share c in the first iteration falls like k^(−c/d).
_DECAY_ORDER = 10
_STOCHASTIC_ORDER = 2  # the noise is in proportion to η, so η should fall as fast as the bias allows
_FASTEST_DECAY = 0.5
_AVERAGING = 6  # epoch k enters the average with a weight that grows like k⁶, so the start is forgotten


def decayed(rate: float, progress: float, done: int, order: float = _DECAY_ORDER) -> float:
    """η/(1 + d·k), where `progress` is the share of the slowest error that one iteration removes."""
    return rate / (1 + min(progress / order, _FASTEST_DECAY) * done)


class Plan(NamedTuple):
    rate: float
    constants: tuple[float, ...] = ()
    gain: float = 1.0  # a steady gradient g moves w by about gain·rate·g in each update


@dataclass(frozen=True)
class FirstOrder(Solver):
    """A rule that updates w from a gradient: of the whole objective, or of a batch of rows."""

    learning_rate: LearningRate = None
    schedule: Schedule = None
    update: ClassVar[Update]

    @abstractmethod
    def plan(self, problem: Problem, smoothness: float) -> Plan:
        """Step size and constants, given the most that the loss of one batch curves."""

    def batch(self, problem: Problem) -> int:
        return problem.summary.count

    def prepare(self) -> None:
        if self.stochastic:
            visitor(type(self).update)

    def smoothness(self, problem: Problem) -> float:
        """L for the whole data, rising to the largest |x|² for batches of one row."""
        largest, rows = problem.spectrum.largest, problem.summary.count
        if not self.stochastic:
            return largest
        batch = self.batch(problem)
        longest = max((rows[:, -1] * (rows[:, :-2] ** 2).sum(axis=1)).max() for rows in problem.rows.segments())
        alone = float(longest) + float(problem.ridge.max(initial=0))
        return largest + max(alone - largest, 0) * (rows - batch) / (batch * max(rows - 1, 1))

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        plan = self.plan(problem, self.smoothness(problem))
        return self._epochs(problem, plan, start, random) if self.stochastic else self._whole(problem, plan, start)

    def _whole(self, problem: Problem, plan: Plan, w: Floats) -> Iterator[Step]:
        state, constants = np.zeros((2, len(w))), np.array(plan.constants, float)
        progress = min(plan.gain * plan.rate * problem.spectrum.least, 1) if self.schedule == "decay" else 0
        for done in count():
            rate = decayed(plan.rate, progress, done)
            type(self).update(w, problem.gradient(w), state, rate, constants, done + 1)
            yield Step(w.copy(), rate)

    def _epochs(self, problem: Problem, plan: Plan, w: Floats, random: np.random.Generator) -> Iterator[Step]:
        """One step for each epoch. Unless `textbook`, η decays and the step is an average of iterates."""
        visit, batch, tuned = visitor(type(self).update), self.batch(problem), not problem.textbook
        state, constants = np.zeros((2, len(w))), np.array(plan.constants, float)
        progress = plan.gain * plan.rate * problem.spectrum.least * problem.summary.count / batch
        if self.schedule == "constant" or (self.schedule is None and (self.learning_rate or not tuned)):
            progress = 0
        average, updates = w.copy(), 0
        for done in count():
            rate, total, before = decayed(plan.rate, progress, done, _STOCHASTIC_ORDER), np.zeros(len(w)), updates
            for load in problem.rows.epoch(random):
                rows = load.table
                order = load.order
                updates = visit(rows, order, batch, tuned, problem.ridge, w, state, rate, constants, updates, total)
            share = (_AVERAGING + 1) / (done + _AVERAGING + 1)
            average = average + share * (total / (updates - before) - average)
            yield Step(average if tuned else w.copy(), rate, passes=1)


@dataclass(frozen=True)
class Batched(FirstOrder):
    """A first-order rule that turns stochastic when it is given a batch size."""

    batch_size: BatchSize = None

    @property
    def stochastic(self) -> bool:
        return self.batch_size is not None

    def batch(self, problem: Problem) -> int:
        return min(self.batch_size or problem.summary.count, problem.summary.count)


def descend(w: Floats, gradient: Floats, state: Floats, rate: float, constants: Floats, t: int) -> None:
    """w ← w − ηg."""
    for j in range(len(w)):
        w[j] -= rate * gradient[j]
