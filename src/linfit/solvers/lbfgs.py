"""Limited-memory BFGS."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag, between
from linfit.solvers._solver import Solver, Step

_WOLFE = 0.9


@dataclass(frozen=True)
class LBFGS(Solver):
    rule = "w ← w − αBg, where B estimates H⁻¹ from the last few steps"
    rank = 130

    history: Annotated[int, Flag("Solver", "Steps remembered.", int, valid=between(1, 1000))] = 10

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        w, gradient = start, problem.gradient(start)
        pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=self.history)
        while True:
            direction = -_precondition(gradient, pairs)
            curvature = problem.curvature_along(direction)
            exact = -float(gradient @ direction) / curvature if curvature > 0 else 0.0
            # On a quadratic, the unit step meets the strong Wolfe conditions when |1 − 1/exact| ≤ c₂.
            rate = 1.0 if abs(exact - 1) <= _WOLFE * exact else exact
            move = rate * direction
            w, before = w + move, gradient
            gradient = problem.gradient(w)
            if (product := float(move @ (gradient - before))) > 0:
                pairs.append((move, gradient - before, product))
            yield Step(w, rate)


def _precondition(gradient: Floats, pairs: deque[tuple[Floats, Floats, float]]) -> Floats:
    """Bg, by the two-loop recursion."""
    vector, shares = gradient, []
    for move, change, product in reversed(pairs):
        shares.append(move @ vector / product)
        vector = vector - shares[-1] * change
    if pairs:
        _, change, product = pairs[-1]
        vector = vector * (product / (change @ change))
    for move, change, product in pairs:
        vector = vector + (shares.pop() - change @ vector / product) * move
    return vector
