"""Limited-memory BFGS."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.newton_steps import backtrack, longest_rate, toward
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag, between
from linfit.solvers._solver import SMOOTH_LOSSES, Breakdown, Solver, Step

_WOLFE = 0.9


@dataclass(frozen=True)
class LBFGS(Solver):
    rule = "w ← w − αBg, where B estimates H⁻¹ from the last few steps"
    accepts = SMOOTH_LOSSES | {"ridge"}
    rank = 130

    history: Annotated[int, Flag("Solver", "Steps remembered.", int, valid=between(1, 1000))] = 10

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        search = _backtracked_rate if problem.loss.rowwise else _quadratic_rate
        pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=self.history)
        w = start
        gradient = problem.gradient(w)
        while True:
            direction = -_precondition(gradient, pairs)
            rate = search(problem, w, gradient, direction)
            move = rate * direction
            w = toward(w, w + direction, rate) if problem.loss.rowwise else w + move
            following = problem.gradient(w)
            change = following - gradient
            gradient = following
            if (product := float(move @ change)) > 0:
                pairs.append((move, change, product))
            yield Step(w, rate)


def _quadratic_rate(problem: Problem, w: Floats, gradient: Floats, direction: Floats) -> float:
    """1 if that meets the strong Wolfe conditions, which is when |1 − 1/exact| ≤ c₂. Otherwise the exact step."""
    if problem.on_rows:  # this gradient is usually the next one too, and so costs no pass of its own
        curvature = float((problem.gradient(w + direction) - gradient) @ direction)
    else:
        curvature = problem.curvature_along(direction)
    exact = -float(gradient @ direction) / curvature if curvature > 0 else 0.0
    return 1.0 if abs(exact - 1) <= _WOLFE * exact else exact


def _backtracked_rate(problem: Problem, w: Floats, gradient: Floats, direction: Floats) -> float:
    rate = backtrack(problem, w, problem.value(w), gradient, w + direction, longest_rate(problem, w, direction))
    if rate is None:
        raise Breakdown("no step along its direction lowers its loss")
    return rate


def _precondition(gradient: Floats, pairs: deque[tuple[Floats, Floats, float]]) -> Floats:
    """Bg, by the two-loop recursion."""
    vector = gradient
    shares = []
    for move, change, product in reversed(pairs):
        shares.append(move @ vector / product)
        vector = vector - shares[-1] * change
    if pairs:
        _, change, product = pairs[-1]
        vector = vector * (product / (change @ change))
    for move, change, product in pairs:
        vector = vector + (shares.pop() - change @ vector / product) * move
    return vector
