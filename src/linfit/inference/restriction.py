"""What constraints did to a fit: which bind, at what price, and the covariance that equalities leave."""

import math
from typing import Any

import numpy as np

from linfit.numerics.linalg import Floats, inverse, lengths, triangle
from linfit.objectives.constraints import SLACK
from linfit.objectives.problem import Problem

_PINNED = 1e-13


def describe(problem: Problem, w: Floats, converged: bool) -> list[dict[str, Any]]:
    """A multiplier is the change in the least SSE (plus 2n times any penalty) per unit rise of the bound."""
    region, count = problem.region, len(problem.constraints)
    prices, active = np.full(count, np.nan), np.zeros(count, bool)
    np.logical_or.at(active, region.owners, region.slack(w) <= SLACK)
    if converged:
        gradient = problem.gradient(w) + np.where(w < 0, -problem.lasso, problem.lasso)
        upper = problem.triangular[0] if "constraints" in problem.needs else None
        pressures = region.pressures(w, gradient, upper) * region.signs
        prices = 2 * problem.sse_unit * np.bincount(region.owners, pressures, count) + 0.0
    return [
        {"text": each.text, "active": binds, "multiplier": price}
        for each, binds, price in zip(problem.constraints, active.tolist(), prices.tolist(), strict=True)
    ]


def bread(problem: Problem) -> Floats:
    """As `QuadraticProblem.bread`, for least squares along the directions that equalities leave open."""
    moves = problem.region.directions(range(len(problem.region.rows)))
    moves[lengths(moves, axis=1) < _PINNED] = 0
    spread = inverse(triangle(problem.triangular[0] @ moves)) if moves.size else np.zeros((0, 0))
    return problem.coordinates.centred_change(moves @ spread) / math.sqrt(problem.sse_unit)
