"""Cyclic coordinate descent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver, Step
from linfit.solvers._sweep import sweeper


@dataclass(frozen=True)
class CoordinateDescent(Solver):
    rule = "for each j: wⱼ ← the minimiser of f along coordinate j"
    accepts = frozenset({"squared", "ridge", "lasso", "bounds"})
    rank = 40
    coordinatewise = True

    def prepare(self) -> None:
        sweeper()

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        sweep, w = sweeper(), start
        gram = problem.matrix.T @ problem.matrix
        while True:
            gradient = problem.residual(w) @ problem.matrix  # afresh, so that rounding cannot build up
            sweep(gram, w, gradient, problem.ridge, problem.lasso, problem.lower, problem.upper, 0.0, 1)
            yield Step(w.copy())
