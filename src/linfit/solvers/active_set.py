"""The active-set method: the exact lasso, and its default."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Solver, Step

_NOTICEABLE = 1e-9  # of the objective
_TINY = 1e-18  # of the objective at zero


@dataclass(frozen=True)
class ActiveSet(Solver):
    rule = "minimise f on the active set by QR; add the terms that would lower f, drop those that reach 0"
    accepts = frozenset({"squared", "ridge", "lasso", "bounds"})
    rank = 35

    def prepare(self, problem: Problem) -> None:
        import linfit.numerics.lasso  # noqa: F401

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        """A point that the next one barely improves is passed over, lest a run stop there, just short of exact."""
        from linfit.numerics import lasso

        search = lasso.ActiveSet(problem.matrix, problem.target, problem.ridge, problem.lower, problem.upper, start)
        tiny = _TINY * float(problem.target @ problem.target)
        w = last_step = start
        value = problem.value(start)
        for following in search.steps(problem.lasso):
            following_value = problem.value(following)
            if value - following_value > _NOTICEABLE * value + tiny and not np.array_equal(w, last_step):
                last_step = w
                yield Step(w)
            w = following
            value = following_value
        while True:
            yield Step(w)
