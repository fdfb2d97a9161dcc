"""The closed form by the singular value decomposition."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver, Step


@dataclass(frozen=True)
class SVD(Solver):
    rule = "X = UΣVᵀ; w = VΣ⁻¹Uᵀy"
    rank = 30
    direct = True

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        columns, target, point = problem.squares
        left, values, right = np.linalg.svd(columns, full_matrices=False)
        yield Step(point((target @ left / values) @ right))
