"""Iteratively reweighted least squares, for Huber's loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.huber import HUBER_K
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.solvers._solver import Solver, Step


@dataclass(frozen=True)
class Reweighting(Solver):
    rule = "s ← MAD(r); w ← least squares with weights min(1, 1.345s/|r|)"
    accepts = frozenset({"huber"})
    rank = 140

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        assert isinstance(problem, RobustProblem)
        v = problem.whiten(start)
        misfit, weights = problem.misfit(start), np.ones(problem.rows.count)
        while True:
            v = v + np.linalg.lstsq(problem.gram(weights), problem.transposed_times(weights * misfit))[0]
            misfit = problem.response - problem.times(v)
            edge = HUBER_K * problem.scale(misfit)
            weights = edge / np.maximum(np.abs(misfit), edge)
            yield Step(problem.unwhiten(v), passes=3)
