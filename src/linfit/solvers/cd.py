"""Cyclic coordinate descent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.compiled import check_affordable, compiled
from linfit.numerics.linalg import Floats
from linfit.objectives.meter import Work
from linfit.objectives.newton_steps import damped_iterates
from linfit.objectives.problem import Expansion, Problem
from linfit.solvers._solver import SMOOTH_LOSSES, Breakdown, Solver, Step

_SIGNATURE = "void(f8[:, ::1], f8[::1], b1, f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])"


@dataclass(frozen=True)
class CoordinateDescent(Solver):
    rule = "for each j: wⱼ ← the minimiser of f along coordinate j"
    accepts = SMOOTH_LOSSES | {"ridge", "lasso", "bounds"}
    rank = 40
    coordinatewise = True

    def prepare(self, problem: Problem) -> None:
        check_affordable(problem.matrix.size)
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


def sweeper() -> Callable[..., None]:
    kernel: Callable[..., None] = compiled(_sweep, _SIGNATURE)
    return kernel


def _sweep(
    effects: Floats, kept: Floats, gram: bool, w: Floats, ridge: Floats, lasso: Floats, lower: Floats, upper: Floats
) -> None:
    """Minimise ½|Aw − t|² + ½ Σ ridge·w² + Σ lasso·|w| along each coordinate in turn, in place.

    Row j of `effects` is what a unit of wⱼ adds to `kept`, which is kept current. If `gram`, they are AᵀA and the
    gradient Aᵀ(Aw − t). Otherwise they are Aᵀ and the residual Aw − t.
    """
    for j in range(len(w)):
        effect = effects[j]
        if gram:
            curvature = effect[j]
            slope = kept[j]
        else:
            curvature = 0.0
            slope = 0.0
            for k in range(len(kept)):
                curvature += effect[k] * effect[k]
                slope += effect[k] * kept[k]
        if curvature + ridge[j] <= 0:
            continue
        pull = curvature * w[j] - slope
        shrunk = pull - min(max(pull, -lasso[j]), lasso[j])
        if abs(shrunk) <= 1e-13 * lasso[j]:  # a tie, as between equal columns, is an exact zero
            shrunk = 0.0
        moved = min(max(shrunk / (curvature + ridge[j]), lower[j]), upper[j])
        change = moved - w[j]
        if change != 0:
            w[j] = moved
            for k in range(len(kept)):
                kept[k] += change * effect[k]
