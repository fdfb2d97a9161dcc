"""Iteratively reweighted least squares, for Huber's loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.huber import Huber
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.solvers._huber_scale import scale_search
from linfit.solvers._solver import Solver, Step

_PLAIN_ITERATIONS = 30


@dataclass(frozen=True)
class Reweighting(Solver):
    """Reweighting can crawl or circle, so a run that outlasts its usual length is finished by a search for s."""

    rule = "s ← MAD(r); w ← least squares with weights min(1, 1.345s/|r|)"
    accepts = frozenset({"huber"})
    rank = 140

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        assert isinstance(problem, RobustProblem)
        residuals = problem.misfit(start)
        v = residuals.v + np.linalg.solve(residuals.rows.gram, residuals.moment(lambda each: each))
        w = problem.unwhiten(v)
        yield Step(w)
        while True:
            for _ in range(_PLAIN_ITERATIONS):
                loss = problem.loss_at(w)
                assert isinstance(loss, Huber)
                w = w + problem.unwhiten(
                    np.linalg.lstsq(*problem.misfit(w).normal_equations(loss.weight, loss.score))[0]
                )
                yield Step(w)
            for v in () if problem.held else scale_search(problem.misfit(w)):
                w = problem.unwhiten(v)
                yield Step(w)
