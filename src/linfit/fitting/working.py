"""A fit's working, for --show-steps: its matrices and first iterations, and their part of the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from linfit.errors import listed
from linfit.estimation.solving import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.inference.runs import coefficients_at
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.report.document import Document, Figures, Paragraph, Table

if TYPE_CHECKING:
    from linfit.fitting.result import FitResult


MOST_TERMS = 30  # whose matrices are shown
_SHOWN_UPDATES = 20  # of each epoch
_ROUNDING = 1e-13
Matrix = list[list[float]]
_LEAST_DIGITS = 8  # in matrices, whose rounding errors a calculation by hand would magnify


@dataclass(frozen=True)
class ShownUpdate:
    rows: list[int]  # that it used, counted from 1 among the used rows
    coefficients: dict[str, float]


@dataclass(frozen=True)
class ShownStep:
    """One iterate. The point w, and the gradient and Hessian there, are on the columns that the solver sees."""

    iteration: int
    coefficients: dict[str, float]
    point: dict[str, float]
    gradient: dict[str, float]
    learning_rate: float  # of the step that led here
    hessian: Matrix | None = None  # where it changes from point to point, and the solver uses it
    updates: list[ShownUpdate] | None = None  # the first few of the epoch that led here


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

    def updates(epoch: int) -> list[ShownUpdate]:
        own = [each for each in trace.updates if each.iteration == epoch][:_SHOWN_UPDATES]
        return [
            ShownUpdate((each.rows + 1).tolist(), named(coefficients_at(fit.terms, problem.coordinates, each.w)))
            for each in own
        ]

    return [
        ShownStep(
            point.iteration,
            named(coefficients_at(fit.terms, problem.coordinates, w)),
            named(w),
            named(_gradient(problem, w)),
            point.learning_rate,
            _hessian(problem, w) if changing else None,
            updates(point.iteration) or None,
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


def working(result: FitResult, figure: Figures) -> Document:
    if result.steps is None:
        return []
    exact = Figures(max(figure.digits, _LEAST_DIGITS))
    document: Document = []
    if result.matrices is None:
        document.append(Paragraph(f"Matrices are shown only for models of up to {MOST_TERMS} terms.", "dim"))
    else:
        document += _matrices(result, result.matrices, exact)
    document.append(_steps(result, result.steps, figure))
    if result.matrices is not None and any(step.updates for step in result.steps):
        document.append(_updates(result.steps, figure))
    for step in result.steps[1:-1]:
        if step.hessian is not None:
            document.append(_square(f"Hessian at iteration {step.iteration}", list(step.point), step.hessian, exact))
    return [*document, Paragraph(" ".join(_explanation(result)), "dim")]


def _matrices(result: FitResult, found: Matrices, figure: Figures) -> Iterator[Table]:
    weights = "W" if result.model.weights else ""
    if found.xtx is not None and found.xty is not None:
        rows = [
            [name, *map(figure, row), figure(last)]
            for name, row, last in zip(found.terms, found.xtx, found.xty, strict=True)
        ]
        title = f"Normal equations: Xᵀ{weights}X, then Xᵀ{weights}y"
        yield Table(title, ["Term", *found.terms, f"Xᵀ{weights}y"], rows)
    if found.scaling is not None and found.target_scaling is not None:
        target = f"predictor of {result.target}" if result.loss.rowwise else result.target
        pairs = [*found.scaling.items(), (target, found.target_scaling)]
        rows = [[name, figure(each.centre), figure(each.scale)] for name, each in pairs]
        yield Table("The solver sees (value − centre)/scale", ["Column", "Centre", "Scale"], rows)
    if found.hessian is not None:
        where = " at the start" if result.loss.rowwise else ""
        columns = "raw" if result.solver.textbook else "scaled"
        yield _square(f"Hessian{where}, on {columns} columns", found.terms, found.hessian, figure)


def _square(title: str, names: Sequence[str], matrix: Matrix, figure: Figures) -> Table:
    return Table(title, ["Term", *names], [[name, *map(figure, row)] for name, row in zip(names, matrix, strict=True)])


def _steps(result: FitResult, steps: Sequence[ShownStep], figure: Figures) -> Table:
    """On raw columns the point is the coefficients, so it is not shown twice."""
    scaled = not result.solver.textbook
    rated = any(step.learning_rate > 0 for step in steps)
    rows = []
    for step in steps:
        for place, (name, value) in enumerate(step.coefficients.items()):
            row = ["" if place else figure(step.iteration), name, figure(value)]
            if scaled:
                row.append(figure(step.point[name]))
            row.append(figure(step.gradient[name]))
            if rated:
                row.append("" if place else figure(step.learning_rate))
            rows.append(row)
    header = ["Epoch" if _is_stochastic(result) else "Iteration", "Term", "Coefficient"]
    header += ["w (scaled)", "Gradient"] if scaled else ["Gradient"]
    return Table("Steps", [*header, "Learning rate"] if rated else header, rows, labels=2)


def _updates(steps: Sequence[ShownStep], figure: Figures) -> Table:
    rows = [
        [figure(step.iteration), listed(map(str, each.rows), most=4), *map(figure, each.coefficients.values())]
        for step in steps
        for each in step.updates or ()
    ]
    return Table("The coefficients after each update", ["Epoch", "Rows", *steps[0].coefficients], rows, labels=2)


def _explanation(result: FitResult) -> Iterator[str]:
    if result.solver.textbook and not result.loss.rowwise:
        products = "(XᵀWXw − XᵀWy)/Σ weights" if result.model.weights else "(XᵀXw − Xᵀy)/n"
        yield f"The gradient of the mean loss at the coefficients w is {products}."
    else:
        yield "The gradient is that of the mean loss, at the point in the same row."
    if result.penalty or result.bayes:
        yield "It and the Hessian include any ridge, but no lasso. XᵀX includes neither, and a ridge widens the scales."
    if any(step.learning_rate > 0 for step in result.steps or ()):
        yield "A learning rate is that of the step which led to its row."
    if _is_stochastic(result):
        yield f"An epoch is many updates, each from the gradient of one batch. The first {_SHOWN_UPDATES} may be shown."
    if not (result.solver.textbook or result.loss.rowwise):
        yield "With --textbook the solver works on raw columns, which is easier to follow by hand."


def _is_stochastic(result: FitResult) -> bool:
    iterative = result.solver.run.iterative
    return iterative is not None and iterative.stochastic
