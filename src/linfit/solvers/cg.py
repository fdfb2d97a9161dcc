"""Conjugate gradients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver, Step


@dataclass(frozen=True)
class ConjugateGradients(Solver):
    rule = "w ← w + αd, α exact; d ← −g + (|g|²/|g₋₁|²)d"
    rank = 120

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        w = start
        # Updating the residual, and not the gradient, avoids squaring the condition number (CGLS).
        residual = problem.residual(w)
        gradient = problem.gradient(w)
        direction = -gradient
        while True:
            curvature = problem.curvature_along(direction)
            rate = -float(gradient @ direction) / curvature if curvature > 0 else 0.0
            w = w + rate * direction
            size = float(gradient @ gradient)
            if problem.on_rows:
                gradient = problem.gradient(w)
            else:
                residual = residual + rate * (problem.matrix @ direction)
                gradient = residual @ problem.matrix + problem.ridge * w
            direction = (float(gradient @ gradient) / size if size else 0.0) * direction - gradient
            yield Step(w, rate)

    @property
    def rate_is_bound(self) -> bool:
        return True

    def predicted_rate(self, problem: Problem) -> float:
        return problem.spectrum.accelerated_rate
