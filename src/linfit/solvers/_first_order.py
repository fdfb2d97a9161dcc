"""What gradient methods share: running an update rule on whole gradients or on batches."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from linfit.errors import UsageError
from linfit.numerics.compiled import check_affordable
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag
from linfit.options.solver_options import BatchSize, Decay, LearningRate
from linfit.solvers._curvature import Curvature, tuned
from linfit.solvers._epochs import Update, batch_loop, compiled_derivative, compiled_update, loop_arguments
from linfit.solvers._solution import room_for_updates
from linfit.solvers._solver import SMOOTH_LOSSES, Convergence, Solver, Step

Schedule = Annotated[str | None, Flag("Solver", "Step sizes.", choices=("constant", "decay"))]
# With η/(1 + d·k), an error that shrank by the share c in the first iteration falls like k^(−c/d).
_DECAY_ORDER = 10
_STOCHASTIC_ORDER = 2  # the noise is in proportion to η, so η should fall as fast as the bias allows
_FASTEST_DECAY = 0.5
_AVERAGING = 6  # epoch k enters the average with a weight that grows like k⁶, so the start is forgotten


def default_decay(progress: float, stochastic: bool = False) -> float:
    """d, where `progress` is the share of the slowest error that the first iteration removes."""
    if stochastic:
        return min(progress / _STOCHASTIC_ORDER, _FASTEST_DECAY)
    return min(progress, 1) / _DECAY_ORDER


def decayed(rate: float, decay: float, done: int) -> float:
    """η/(1 + d·k)."""
    return rate / (1 + decay * done)


def check_decay(schedule: str | None, decay: float | None) -> None:
    if decay is not None and schedule not in (None, "decay"):
        raise UsageError(f"--schedule {schedule} has no decay. Drop --decay or --schedule.")


class Plan(NamedTuple):
    rate: float
    constants: tuple[float, ...] = ()


@dataclass(frozen=True)
class FirstOrder(Solver):
    """A rule that updates w from a gradient: of the whole objective, or of a batch of rows."""

    accepts = SMOOTH_LOSSES | {"ridge"}
    update: ClassVar[Update]
    constant_names: ClassVar[tuple[str, ...]] = ()  # the options that a plan's constants stand for

    learning_rate: LearningRate = None
    schedule: Schedule = None
    decay: Decay = None

    def __post_init__(self) -> None:
        check_decay(self.schedule, self.decay)

    @abstractmethod
    def plan(self, problem: Problem, curvature: Curvature) -> Plan:
        """Step size and constants."""

    def stride(self, problem: Problem, curvature: Curvature, plan: Plan) -> float:
        """A steady gradient g moves w by about this times g in each update."""
        return plan.rate

    @property
    def takes(self) -> frozenset[str]:
        return self.accepts - {"lasso", "bounds"} if self.stochastic else self.accepts

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUBLINEAR if self.stochastic or self.asks_for_decay else Convergence.LINEAR

    @property
    def asks_for_decay(self) -> bool:
        return self.schedule == "decay" or self.decay is not None

    def batch(self, problem: Problem) -> int:
        return problem.summary.count

    def prepare(self, problem: Problem) -> None:
        if self.stochastic:
            check_affordable(problem.summary.count * problem.size)
            batch_loop()
            compiled_update(type(self).update)
            compiled_derivative(problem.loss)

    def smoothness(self, problem: Problem, curvature: Curvature | None = None) -> float:
        """The most that the loss of one batch curves. By default, under squared loss."""
        curvature = curvature or Curvature.of(problem, self.stochastic)
        return curvature.of_a_batch(self.batch(problem), problem.summary.count)

    def decays(self, problem: Problem) -> bool:
        """A stochastic rule's default step does, unless `textbook`."""
        if self.schedule is None and self.stochastic and not (self.learning_rate or problem.textbook):
            return True
        return self.asks_for_decay

    def decay_of(self, problem: Problem, plan: Plan, curvature: Curvature) -> float:
        if not self.decays(problem):
            return 0.0
        if self.decay is not None:
            return self.decay
        updates = problem.summary.count / self.batch(problem)
        progress = self.stride(problem, curvature, plan) * curvature.spectrum.least * updates
        return default_decay(progress, self.stochastic)

    def resolved(self, problem: Problem) -> dict[str, Any]:
        """Under a loss that is no quadratic, default steps follow the curvature, and so have no one value."""
        options = super().resolved(problem) | {"schedule": "decay" if self.decays(problem) else "constant"}
        if self.stochastic and "batch_size" in vars(self):
            options["batch_size"] = self.batch(problem)
        if problem.loss.rowwise:
            return options
        curvature = Curvature.of(problem, self.stochastic)
        plan = self.plan(problem, curvature)
        options["learning_rate"] = plan.rate
        if self.decays(problem):
            options["decay"] = self.decay_of(problem, plan, curvature)
        return options | dict(zip(self.constant_names, plan.constants, strict=False))

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        def run(curvature: Curvature, w: Floats) -> Iterator[Step]:
            if self.stochastic:
                return self._epochs(problem, curvature, w, random)
            return self._whole(problem, curvature, w)

        return tuned(problem, start, run, self.stochastic, fixed=self.learning_rate is not None)

    def _whole(self, problem: Problem, curvature: Curvature, w: Floats) -> Iterator[Step]:
        plan = self.plan(problem, curvature)
        decay = self.decay_of(problem, plan, curvature)
        constants = np.array(plan.constants, float)
        state = np.zeros((2, len(w)))
        for done in count():
            rate = decayed(plan.rate, decay, done)
            type(self).update(w, problem.gradient(w), state, rate, constants, done + 1)
            curvature.check(problem, w)
            yield Step(w.copy(), rate)

    def _epochs(self, problem: Problem, curvature: Curvature, w: Floats, random: np.random.Generator) -> Iterator[Step]:
        """One step for each epoch. Unless `textbook`, the step is an average of iterates."""
        plan = self.plan(problem, curvature)
        decay = self.decay_of(problem, plan, curvature)
        constants = np.array(plan.constants, float)
        state = np.zeros((2, len(w)))
        batch = self.batch(problem)
        rule = (compiled_update(type(self).update), batch, not problem.textbook, problem.ridge, w, state)
        visited = room_for_updates(problem.size, problem.summary.count // batch)
        average = w.copy()
        updates = 0
        for done in count():
            rate = decayed(plan.rate, decay, done)
            loss = problem.loss_at(w if problem.textbook else average)
            total = np.zeros(len(w))
            before = updates
            batches: list[Integers] = []
            for rows, index in problem.epoch(random):
                if updates < len(visited):
                    batches += np.split(index, range(batch, len(index), batch))
                data = loop_arguments(loss, rows)
                updates = batch_loop()(*data, *rule, rate, constants, updates, total, visited)
            share = (_AVERAGING + 1) / (done + _AVERAGING + 1)
            average = average + share * (total / (updates - before) - average)
            yield Step(
                w.copy() if problem.textbook else average, rate, updates=visited[before:updates], batches=batches
            )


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
