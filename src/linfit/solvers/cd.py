"""Cyclic coordinate descent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.expansion import Expansion
from linfit.objectives.meter import Work
from linfit.objectives.newton import damped_iterates
from linfit.objectives.problem import Problem
from linfit.solvers._solver import SMOOTH_LOSSES, Breakdown, Solver, Step
from linfit.solvers._sweep import sweeper


@dataclass(frozen=True)
class CoordinateDescent(Solver):
    rule = "for each j: wⱼ ← the minimiser of f along coordinate j"
    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds"}
    rank = 40
    coordinatewise = True

    def prepare(self, problem: Problem) -> None:
        sweeper()

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        if problem.loss.rowwise:
            return _on_expansions(problem, start)
        return _on_columns(problem, start) if problem.wide else _on_gram(problem, start)


def _on_gram(problem: Problem, w: Floats) -> Iterator[Step]:
    gram = Work(lambda: problem.matrix.T @ problem.matrix, set_up_name="gram").use()
    while True:
        gradient = problem.gradient(w) - problem.ridge * w  # afresh, so that rounding cannot build up
        sweeper()(gram, gradient, True, w, problem.ridge, problem.lasso, problem.lower, problem.upper)
        yield Step(w.copy())


def _on_columns(problem: Problem, w: Floats) -> Iterator[Step]:
    """With more terms than rows, the residual is cheaper to keep than the gradient."""
    columns = np.ascontiguousarray(problem.matrix.T)
    while True:
        sweeper()(columns, problem.residual(w), False, w, problem.ridge, problem.lasso, problem.lower, problem.upper)
        yield Step(w.copy())


def _on_expansions(problem: Problem, w: Floats) -> Iterator[Step]:
    """Each sweep is over the quadratic that matches f at its start, as in glmnet, and is cut short if f would rise."""

    def sweep(expansion: Expansion) -> Floats:
        goal = expansion.w.copy()
        columns = np.ascontiguousarray(expansion.matrix.T)
        residual = expansion.scaled_gradient.copy()
        sweeper()(columns, residual, False, goal, expansion.diagonal, problem.lasso, problem.lower, problem.upper)
        return goal

    for iterate, _ in damped_iterates(problem, w, sweep):
        yield Step(iterate)
    raise Breakdown("no sweep lowers its loss")
