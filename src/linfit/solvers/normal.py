"""The normal equations by Cholesky, which squares the condition number."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, back_substitute
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Breakdown, Solver, Step


@dataclass(frozen=True)
class NormalEquations(Solver):
    rule = "XᵀX = UᵀU; solve UᵀUw = Xᵀy"
    rank = 20
    direct = True

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        columns, target, point = problem.squares
        try:
            upper = np.linalg.cholesky(columns.T @ columns).T
        except np.linalg.LinAlgError:
            raise Breakdown("XᵀX is singular in double precision") from None
        yield Step(point(back_substitute(upper, back_substitute(upper, target @ columns, transposed=True))))
