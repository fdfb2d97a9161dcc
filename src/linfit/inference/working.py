"""A fit's working, for --show-steps: the numbers with which its first iterations can be checked by hand."""

from dataclasses import dataclass

import numpy as np

from linfit.estimation.group_fit import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import Floats
from linfit.objectives.coordinates import Coordinates
from linfit.objectives.problem import Problem

MOST_TERMS = 30  # whose matrices are shown
_ROUNDING = 1e-13

Matrix = list[list[float]]


@dataclass(frozen=True)
class ShownStep:
    """One iterate. The point w, and the gradient and Hessian there, are on the columns that the solver sees."""

    iteration: int
    coefficients: dict[str, float]
    point: dict[str, float]
    gradient: dict[str, float]
    learning_rate: float  # of the step that led here
    hessian: Matrix | None = None  # where it changes from point to point, and the solver uses it


@dataclass(frozen=True)
class Scaling:
    """A solver sees (value − centre)/scale."""

    centre: float
    scale: float


@dataclass(frozen=True)
class Matrices:
    """XᵀWX and XᵀWy are on the raw columns. The Hessian is on the solver's, at its start."""

    terms: list[str]
    xtx: Matrix | None = None
    xty: list[float] | None = None
    hessian: Matrix | None = None
    scaling: dict[str, Scaling] | None = None  # of each slope's column, unless the solver sees raw ones
    target_scaling: Scaling | None = None


def shown_steps(fit: GroupFit, count: int) -> list[ShownStep]:
    """From the start to iteration `count`, or to the last if that comes sooner."""
    problem = fit.problem
    trace = fit.solution.trace
    labels = fit.terms.labels
    changing = problem.loss.rowwise and fit.choice.solver.second_order

    def named(values: Floats) -> dict[str, float]:
        return dict(zip(labels, values.tolist(), strict=True))

    return [
        ShownStep(
            point.iteration,
            named(coefficients_at(fit.terms, problem.coordinates, w)),
            named(w),
            named(_gradient(problem, w)),
            point.learning_rate,
            _hessian(problem, w) if changing else None,
        )
        for point, w in zip(trace.points[: count + 1], trace.path, strict=False)
    ]


def matrices(fit: GroupFit) -> Matrices | None:
    """None if there are too many terms to read."""
    problem = fit.problem
    terms = fit.terms
    if problem.size > MOST_TERMS:
        return None
    xtx = xty = None
    if not problem.loss.rowwise:
        products = _cross_products(terms)
        xtx = products[:-1, :-1].tolist()
        xty = products[:-1, -1].tolist()
    hessian = _hessian(problem, fit.solution.trace.path[0])
    if problem.textbook:
        return Matrices(terms.labels, xtx, xty, hessian)
    coordinates = problem.coordinates
    pairs = map(Scaling, coordinates.origin.tolist(), coordinates.scale.tolist())
    of_target = Scaling(coordinates.target_origin, coordinates.target_scale)
    return Matrices(terms.labels, xtx, xty, hessian, dict(zip(terms.names, pairs, strict=True)), of_target)


def coefficients_at(terms: KeptTerms, coordinates: Coordinates, w: Floats) -> Floats:
    """A solver's point as the coefficients that are reported, in the order of `terms.labels`."""
    values = terms.basis.coefficients(coordinates.centred(w))
    return values if terms.intercept else values[1:]


def _cross_products(terms: KeptTerms) -> Floats:
    """[X y]ᵀW[X y], from the summary."""
    summary = terms.basis.unshifted(terms.summary)
    mean = np.append(1, summary.mean)
    products: Floats = summary.weight * np.outer(mean, mean)
    products[1:, 1:] += summary.factor.T @ summary.factor
    return _cleaned(products if terms.intercept else products[1:, 1:])


def _gradient(problem: Problem, w: Floats) -> Floats:
    """Entries that are only rounding errors of a quadratic's sums are 0."""
    gradient = problem.gradient(w)
    if problem.loss.rowwise:
        return gradient
    sizes = np.abs(problem.matrix)
    noise = np.finfo(float).eps * problem.size * (sizes @ np.abs(w) + np.abs(problem.target)) @ sizes
    return np.where(np.abs(gradient) < noise, 0.0, gradient)


def _hessian(problem: Problem, w: Floats) -> Matrix | None:
    if not problem.loss.smooth or problem.size > MOST_TERMS or not np.isfinite(w).all():
        return None
    found: Matrix = _cleaned(problem.expansion(w).hessian).tolist()
    return found


def _cleaned(products: Floats) -> Floats:
    """Products of columns that are orthogonal but for rounding are 0."""
    sizes = np.sqrt(products.diagonal())
    return np.where(np.abs(products) < _ROUNDING * np.outer(sizes, sizes), 0.0, products)
