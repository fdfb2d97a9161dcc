"""The Frisch–Newton interior point method (Portnoy and Koenker), for absolute and quantile losses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.solvers._solver import Solver, Step

_TO_BOUNDARY = 0.99995
_EXHAUSTED = 1e-24


@dataclass(frozen=True)
class InteriorPoint(Solver):
    """Maximise yᵀa subject to Xᵀa = (1 − q)Xᵀ1 and 0 ≤ a ≤ 1. The coefficients are its multipliers."""

    rule = "one predictor–corrector Newton step on the dual linear program"
    accepts = frozenset({"absolute", "quantile"})
    rank = 150

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        assert isinstance(problem, RobustProblem)
        path = _CentralPath(problem, problem.whiten(start))
        while path.complementarity > _EXHAUSTED:
            rate = path.advance()
            yield Step(problem.unwhiten(path.v), rate, passes=5, dual=path.a - (1 - path.quantile))


class _CentralPath:
    """a + s = 1, and y − Xv = above − below; at the optimum a·below = s·above = 0."""

    def __init__(self, problem: RobustProblem, v: Floats) -> None:
        assert isinstance(problem.loss, Quantile)
        self.problem, self.v, self.quantile = problem, v, problem.loss.quantile
        misfit = problem.response - problem.times(v)
        self.a, self.s = np.full(len(misfit), 1 - self.quantile), np.full(len(misfit), self.quantile)
        margin = float(np.abs(misfit).mean()) / 4 or 1.0
        self.above, self.below = np.maximum(misfit, 0) + margin, np.maximum(-misfit, 0) + margin

    @property
    def complementarity(self) -> float:
        return float(self.a @ self.below + self.s @ self.above) / (2 * len(self.a))

    def advance(self) -> float:
        problem, a, s, above, below = self.problem, self.a, self.s, self.above, self.below
        weights = 1 / (below / a + above / s)
        gram, misfit = problem.gram(weights), problem.response - problem.times(self.v)  # afresh, so no error lasts

        def direction(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats, float, float]:
            """Newton's step towards a·below = low·a and s·above = high·s, and how far it may go."""
            pull = misfit + low - high
            dv = _solve(gram, problem.transposed_times(weights * pull))
            da = weights * (pull - problem.times(dv))
            d_below, d_above = low - below * (1 + da / a), high - above * (1 - da / s)
            primal = _reach(min((da / a).min(), (-da / s).min()))
            return (
                dv,
                da,
                d_below,
                d_above,
                primal,
                _reach(min((d_below / below).min(), (d_above / above).min())),
            )

        _, da, d_below, d_above, primal, dual = direction(np.zeros(1), np.zeros(1))
        left = (a + primal * da) @ (below + dual * d_below) + (s - primal * da) @ (above + dual * d_above)
        now = self.complementarity
        goal = now * (left / (2 * len(a)) / now) ** 3
        dv, da, d_below, d_above, primal, dual = direction((goal - da * d_below) / a, (goal + da * d_above) / s)
        self.a, self.s, self.v = a + primal * da, s - primal * da, self.v + dual * dv
        self.below, self.above = below + dual * d_below, above + dual * d_above
        return dual


def _reach(steepest: float) -> float:
    """The longest step up to 1 that keeps positive a quantity whose relative change is `steepest`."""
    return 1.0 if steepest > -_TO_BOUNDARY else -_TO_BOUNDARY / steepest


def _solve(gram: Floats, right: Floats) -> Floats:
    try:
        return np.linalg.solve(gram, right)
    except np.linalg.LinAlgError:  # the optimum is not unique, and the weights have shown it
        return np.linalg.lstsq(gram, right)[0]
