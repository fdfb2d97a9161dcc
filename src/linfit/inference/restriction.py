"""What constraints did to a fit: which bind, and at what price."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.constraints import SLACK
from linfit.objectives.problem import Problem


@dataclass(frozen=True)
class ConstraintEffect:
    text: str
    active: bool
    multiplier: float


def describe(problem: Problem, w: Floats, converged: bool) -> list[ConstraintEffect]:
    """A multiplier is the change in the least SSE (plus 2n times any penalty) per unit rise of the bound."""
    region, count = problem.region, len(problem.constraints)
    prices, active = np.full(count, np.nan), np.zeros(count, bool)
    np.logical_or.at(active, region.owners, region.slack(w) <= SLACK)
    if converged:
        gradient = problem.gradient(w) + np.where(w < 0, -problem.lasso, problem.lasso)
        upper = problem.triangular[0] if "constraints" in problem.needs else None
        pressures = region.pressures(w, gradient, upper) * region.signs
        prices = 2 * problem.sse_unit * np.bincount(region.owners, pressures, count) + 0.0
    texts = [each.text for each in problem.constraints]
    return [ConstraintEffect(*each) for each in zip(texts, active.tolist(), prices.tolist(), strict=True)]
