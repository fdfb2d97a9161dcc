"""The closed form by QR: the most accurate solver, and the default."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, back_substitute, triangle
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver, Step


@dataclass(frozen=True)
class QR(Solver):
    rule = "X = QR; solve Rw = Qᵀy"
    accepts = frozenset({"squared", "ridge", "bounds", "constraints"})
    aliases = ("closed-form",)
    rank = 10
    direct = True
    refined = True

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        if not problem.constraints:
            columns, target, point = problem.squares
            yield Step(point(back_substitute(*_reduced(columns, target))))
        elif "constraints" not in problem.needs:
            from linfit.numerics.lasso import minimise

            penalties = (problem.ridge, problem.lasso)
            yield Step(minimise(problem.matrix, problem.target, *penalties, problem.lower, problem.upper, start).w)
        else:
            upper, target = _reduced(problem.stacked[:, :-1], problem.stacked[:, -1])
            yield Step(problem.snap(problem.region.least_squares(upper, target)))


def _reduced(columns: Floats, target: Floats) -> tuple[Floats, Floats]:
    """R and Qᵀ·target."""
    factor = triangle(np.column_stack([columns, target]))[: columns.shape[1]]
    return factor[:, :-1], factor[:, -1]
