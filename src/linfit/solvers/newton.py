"""Newton's method with a line search, proximal under a lasso or bounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood import LikelihoodProblem, sample_fit
from linfit.objectives.newton_steps import newton_iterates
from linfit.objectives.problem import Problem, has_likelihood
from linfit.solvers._solver import SMOOTH_LOSSES, Breakdown, Convergence, Solver, Step


@dataclass(frozen=True)
class Newton(Solver):
    """On many rows, the first iterate of a likelihood fit is the fit to a sample of them."""

    rule = "w ← w − αH⁻¹g, with α halved from 1 until f falls"
    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds", "constraints"}
    rank = 145
    second_order = True

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUPERLINEAR

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        if has_likelihood(problem) and not (problem.textbook or problem.constraints or start.any()):
            near = sample_fit(problem)
            if near is not None and _is_better(problem, near):
                start = near
                yield Step(start)
        for w, rate in newton_iterates(problem, start):
            yield Step(w, rate)
        raise Breakdown("no step along Newton's direction lowers its loss")


def _is_better(problem: LikelihoodProblem, w: Floats) -> bool:
    """Than the fit with no slopes. The pass that shows it also gives the first step from there."""
    problem.expansion(w)
    return problem.value(w) < problem.null_loss
