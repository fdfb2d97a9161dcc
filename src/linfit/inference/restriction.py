"""What constraints did to a fit: which bind, and at what price."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.objectives.constraints import SLACK, Bounds
from linfit.objectives.problem import Problem


@dataclass(frozen=True)
class ConstraintEffect:
    text: str
    active: bool
    multiplier: float


class _Inequalities(NamedTuple):
    """An equality is two of them."""

    owners: Integers  # the constraint that each comes from
    binding: Mask
    pressures: Floats  # the change in f per unit rise of the constraint's bound


def describe(problem: Problem, w: Floats, converged: bool) -> list[ConstraintEffect]:
    """A multiplier is the change in the least SSE or deviance (plus 2n times any penalty) per unit of the bound."""
    gradient = problem.gradient(w) + np.where(w < 0, -problem.lasso, problem.lasso) if converged else None
    price = _of_region if "constraints" in problem.needs else _of_bounds
    owners, binding, pressures = price(problem, w, gradient)
    count = len(problem.constraints)
    active = np.bincount(owners, binding, count) > 0
    prices = 2 * problem.sse_unit * np.bincount(owners, pressures, count) + 0.0
    texts = [each.text for each in problem.constraints]
    return [ConstraintEffect(*each) for each in zip(texts, active.tolist(), prices.tolist(), strict=True)]


def _of_region(problem: Problem, w: Floats, gradient: Floats | None) -> _Inequalities:
    region = problem.region
    pressures: Floats = np.full(len(region.rows), np.nan)
    if gradient is not None:
        pressures = region.pressures(w, gradient, problem.triangular[0]) * region.signs
    return _Inequalities(np.array(region.owners), region.slack(w) <= SLACK, pressures)


def _of_bounds(problem: Problem, w: Floats, gradient: Floats | None) -> _Inequalities:
    """A bound that binds bears the whole gradient of its slope, unless an equal bound before it already does."""
    bounds = Bounds.of(problem.constraints)
    places = bounds.slopes + problem.intercept
    units = problem.coordinates.slope_units[bounds.slopes]
    edges = bounds.edges / units
    binding = np.abs(w[places] - edges) <= SLACK * (np.abs(w[places]) + np.abs(edges))
    if gradient is None:
        return _Inequalities(bounds.owners, binding, np.full(len(places), np.nan))
    pressed = np.flatnonzero(binding & ((gradient[places] > 0) == bounds.from_below))
    pressed = pressed[np.unique(places[pressed], return_index=True)[1]]
    pressures = np.zeros(len(places))
    pressures[pressed] = (gradient[places] / (units * bounds.weights))[pressed]
    return _Inequalities(bounds.owners, binding, pressures)
