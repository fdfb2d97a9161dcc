"""The Frisch–Newton interior point method (Portnoy and Koenker), for absolute and quantile losses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.quantile_gap import is_worth_folding
from linfit.objectives.quantile_program import iterates
from linfit.objectives.robust import RobustProblem
from linfit.objectives.robust_losses import Quantile
from linfit.solvers._solver import Convergence, Solver, Step


@dataclass(frozen=True)
class InteriorPoint(Solver):
    """On many rows, each iteration solves a whole program: the rows near the line, and the others folded into two."""

    rule = "one predictor–corrector Newton step on the dual linear program"
    accepts = frozenset({"absolute", "quantile"})
    rank = 150

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUPERLINEAR

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        assert isinstance(problem, RobustProblem)
        assert isinstance(problem.loss, Quantile)
        referee = problem.quantile_gap
        first = problem.whiten(start)
        if is_worth_folding(problem.weighted_rows, problem.loss):
            steps = (Step(problem.unwhiten(v)) for v in referee.folded_fits(first))
        else:
            steps = (Step(problem.unwhiten(v), rate, dual=dual) for v, dual, rate in iterates(referee.program, first))
        for step in steps:
            yield step
        yield step  # it stays there, which the rules that watch the step and the loss need to see
