"""What SAGA and SVRG share: single-row steps whose noise dies away, since an earlier gradient corrects each."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linfit.numerics.compiled import check_affordable
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.losses import Loss
from linfit.objectives.problem import Problem
from linfit.objectives.rows import Rows
from linfit.options.solver_options import LearningRate
from linfit.solvers._curvature import Curvature, tuned
from linfit.solvers._epochs import compiled_derivative, corrected_loop, loop_arguments
from linfit.solvers._solution import room_for_updates
from linfit.solvers._solver import SMOOTH_LOSSES, Convergence, Solver, Step


class CorrectedSteps:
    """The point of one run, which moves as it visits rows."""

    def __init__(self, problem: Problem, w: Floats, rate: float) -> None:
        self.w = w
        self._rate = rate
        self._limits = np.array([problem.ridge, problem.lasso, problem.lower, problem.upper])
        self._visited = room_for_updates(problem.size, problem.summary.count)
        self._updates = 0
        self._batches: list[Integers] = []  # since the last step

    def visit(self, loss: Loss, rows: Rows, index: Integers, remembered: Floats, mean: Floats, renewal: float) -> None:
        """Renews each row's `remembered` derivative, and moves the `mean` gradient by `renewal` times each change."""
        if self._updates < len(self._visited):
            self._batches += list(index[:, None])
        point = (self.w, self._rate, self._limits, self._visited, self._updates)
        self._updates = corrected_loop()(*loop_arguments(loss, rows), remembered, mean, renewal, *point)

    def step(self) -> Step:
        batches, self._batches = self._batches, []
        updates = self._visited[self._updates - len(batches) : self._updates]
        return Step(self.w.copy(), self._rate, updates=updates, batches=batches)


@dataclass(frozen=True)
class VarianceReduced(Solver):
    """The step is constant: by default 1/3L, where L is the most that one row's loss curves."""

    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds"}

    learning_rate: LearningRate = None

    @abstractmethod
    def epochs(self, problem: Problem, point: CorrectedSteps, random: np.random.Generator) -> Iterator[Step]: ...

    @property
    def stochastic(self) -> bool:
        return True

    @property
    def convergence(self) -> Convergence:
        return Convergence.LINEAR

    def prepare(self, problem: Problem) -> None:
        check_affordable(problem.summary.count * problem.size)
        corrected_loop()
        compiled_derivative(problem.loss)

    def resolved(self, problem: Problem) -> dict[str, Any]:
        if problem.loss.rowwise:
            return super().resolved(problem)
        return {"learning_rate": self._rate(Curvature.of(problem, stochastic=True))}

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        run = partial(self._run, problem, random)
        return tuned(problem, start, run, stochastic=True, fixed=self.learning_rate is not None)

    def _run(self, problem: Problem, random: np.random.Generator, curvature: Curvature, w: Floats) -> Iterator[Step]:
        return self.epochs(problem, CorrectedSteps(problem, w, self._rate(curvature)), random)

    def _rate(self, curvature: Curvature) -> float:
        return self.learning_rate or 1 / (3 * max(curvature.of_a_row, curvature.spectrum.largest))
