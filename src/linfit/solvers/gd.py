"""Gradient descent, proximal under a lasso or bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from linfit.errors import UsageError
from linfit.numerics.linalg import Floats
from linfit.objectives.newton_steps import longest_rate
from linfit.objectives.problem import Problem
from linfit.options.solver_options import Decay, LearningRate, Schedule
from linfit.solvers._curvature import Curvature, tuned
from linfit.solvers._first_order import check_decay, decayed, default_decay
from linfit.solvers._solver import SMOOTH_LOSSES, Breakdown, Convergence, Solver, Step

_LONGER = 1.25  # each backtracking search starts from this many times the last step


@dataclass(frozen=True)
class GradientDescent(Solver):
    rule = "w ← w − ηg"
    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds"}
    rank = 50

    learning_rate: LearningRate = None
    schedule: Schedule = None
    decay: Decay = None

    def __post_init__(self) -> None:
        if self.learning_rate and self.schedule == "line-search":
            raise UsageError("a line search chooses its own steps. Drop --learning-rate or --schedule.")
        check_decay(self.schedule, self.decay)

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUBLINEAR if self._decays else Convergence.LINEAR

    @property
    def rate_is_bound(self) -> bool:
        return self.schedule == "line-search"

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        if self.schedule == "line-search":
            return _backtracking(problem, start) if problem.loss.rowwise else _exact_steps(problem, start)
        run = partial(self._descend, problem)
        return tuned(problem, start, run, stochastic=False, fixed=self.learning_rate is not None)

    def resolved(self, problem: Problem) -> dict[str, Any]:
        options = {"schedule": "decay" if self._decays else "constant"} | super().resolved(problem)
        if problem.loss.rowwise or self.schedule == "line-search":
            return options
        curvature = Curvature.of(problem, stochastic=False)
        options["learning_rate"] = self._rate(problem, curvature)
        if self._decays:
            options["decay"] = self._decay(problem, curvature)
        return options

    def predicted_rate(self, problem: Problem) -> float | None:
        if problem.loss.rowwise or not problem.smooth or self._decays:
            return None
        spectrum = problem.spectrum
        if self.schedule == "line-search":
            return spectrum.plain_rate
        rate = self._rate(problem, Curvature.of(problem, stochastic=False))
        factor = max(abs(1 - rate * spectrum.least), abs(1 - rate * spectrum.largest))
        return factor * factor

    def stable_rate(self, problem: Problem) -> float | None:
        return None if problem.loss.rowwise else 2 / problem.spectrum.largest

    @property
    def _decays(self) -> bool:
        return self.schedule == "decay" or self.decay is not None

    def _descend(self, problem: Problem, curvature: Curvature, w: Floats) -> Iterator[Step]:
        first_rate = self._rate(problem, curvature)
        decay = self._decay(problem, curvature)
        for done in count():
            rate = decayed(first_rate, decay, done)
            w = problem.proximal(w - rate * problem.gradient(w), rate)
            curvature.check(problem, w)
            yield Step(w, rate)

    def _rate(self, problem: Problem, curvature: Curvature) -> float:
        """2/(L + μ) shrinks the steepest and the flattest direction alike; a proximal step takes 1/L."""
        if self.learning_rate:
            return self.learning_rate
        padded = curvature.spectrum.padded
        return 2 / (padded.largest + padded.least) if problem.smooth else 1 / curvature.spectrum.largest

    def _decay(self, problem: Problem, curvature: Curvature) -> float:
        if not self._decays:
            return 0.0
        return self.decay or default_decay(self._rate(problem, curvature) * curvature.spectrum.least)


def _exact_steps(problem: Problem, w: Floats) -> Iterator[Step]:
    """The minimiser of a quadratic along the steepest descent, halved while a proximal step overshoots."""
    while True:
        gradient = problem.gradient(w)
        direction = gradient if problem.smooth else problem.subgradient(w)
        curvature = problem.curvature_along(direction)
        rate = float(direction @ direction) / curvature if curvature > 0 else 1 / problem.spectrum.largest
        while not problem.smooth and rate > 1 / problem.spectrum.largest:
            move = problem.proximal(w - rate * gradient, rate) - w
            if rate * problem.curvature_along(move) <= 1.5 * (move @ move):
                break
            rate /= 2
        w = problem.proximal(w - rate * gradient, rate)
        yield Step(w, rate)


def _backtracking(problem: Problem, w: Floats) -> Iterator[Step]:
    """Halve η until the loss curves by at most 1/η over the move. A convex loss has then fallen."""
    gradient = problem.gradient(w)
    rate = longest_rate(problem, w, gradient)
    while rate > 0:
        moved = problem.proximal(w - rate * gradient, rate)
        following = problem.gradient(moved)
        move = moved - w
        if np.isfinite(following).all() and rate * ((following - gradient) @ move) <= move @ move:
            w = moved
            gradient = following
            yield Step(w, rate)
            rate *= _LONGER if move.any() else 1
        else:
            rate /= 2
    raise Breakdown("even the shortest steps raise its loss")
