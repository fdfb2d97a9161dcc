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
        factor = triangle(problem.stacked)[: problem.size]
        upper, target = factor[:, :-1], factor[:, -1]
        if problem.constraints:
            yield Step(problem.snap(problem.region.least_squares(upper, target)))
        else:
            yield Step(back_substitute(upper, target))
