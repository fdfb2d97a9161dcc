"""A fit's coefficients as they are reported: the intercept, and the slopes of the terms as written."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linfit.errors import listed, quoted
from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance
from linfit.inference.estimability import estimable_terms
from linfit.inference.wald import Estimates, Inferred
from linfit.notes import Note, warning
from linfit.numerics.linalg import inverse, lengths, triangle
from linfit.objectives.certificate import FLOOR

_PINNED = 1e-11  # what rounding leaves of the error of an intercept that constraints fix
_NEGLIGIBLE_GAP = 1e-9


@dataclass(frozen=True)
class Coefficient(Inferred):
    """It is not `estimable` if its value depends on which dependent term was dropped."""

    estimable: bool = True
    error_bound: float | None = None  # on an iterative solver's distance from the optimum; infinite if there is none


def reported(fit: GroupFit, covariance: Covariance | None) -> Estimates:
    """The intercept is first, and is 0 in a model that has none."""
    basis = fit.terms.basis
    centred = Estimates(fit.estimate.centred, covariance)
    found = centred.mapped(basis.coefficients, basis.coefficients(fit.estimate.centred, fit.estimate.low))
    if fit.group.constraints and covariance is not None and found.covariance is not None:
        root = found.covariance.root.copy()
        if np.abs(root[0]).sum() <= _PINNED * np.abs(covariance.root[0]).sum():
            root[0] = 0
        return replace(found, covariance=replace(found.covariance, root=root))
    return found


def table(fit: GroupFit, coefficients: Estimates, level: float) -> dict[str, Coefficient]:
    """`coefficients` are those of `reported`."""
    bounds = _error_bounds(fit)
    columns = (coefficients.table(level), estimable_terms(fit.terms).tolist(), bounds)
    rows = [
        Coefficient(**vars(row), estimable=known, error_bound=bound) for row, known, bound in zip(*columns, strict=True)
    ]
    return dict(zip(fit.terms.labels, rows if fit.terms.intercept else rows[1:], strict=True))


def notes(fit: GroupFit, rows: Mapping[str, Coefficient], covariance: Covariance | None) -> Iterator[Note]:
    if arbitrary := [quoted(name) for name, row in rows.items() if not row.estimable]:
        yield warning(
            f"not estimable: {listed(arbitrary)}. Their figures depend on which dependent term was dropped, so they "
            "say nothing by themselves."
        )
    if covariance is None or covariance.floor is None:
        return
    if undefined := [quoted(name) for name, row in rows.items() if math.isnan(row.std_error)]:
        part = "cluster" if covariance.kind == "cluster" else "row or time" if covariance.kind == "hac" else "row"
        yield warning(
            f"the errors of {listed(undefined)} are undefined: a single {part} identifies each, or its scores are zero "
            "by construction, so the data do not show how it varies. Use other terms, or other errors."
        )


def _error_bounds(fit: GroupFit) -> list[float | None]:
    """How far each coefficient of a converged iterative fit can be from the optimum's.

    f − f* ≥ ½|U(w − w*)|², where UᵀU is the Hessian, so the gap bounds every linear function of w. For a loss that
    is not quadratic, U is that at w, and the bound is doubled for the change of U on the way to w*. A loss with kinks,
    or dependent terms, leave the coefficients unbounded.
    """
    problem = fit.problem
    solution = fit.solution
    size = len(fit.estimate.centred)
    if not fit.converged or fit.choice.solver.direct or not solution.gap:
        return [None] * size
    unbounded: list[float | None] = [math.inf if solution.gap > _NEGLIGIBLE_GAP else None] * size
    if not problem.loss.smooth or problem.singular or problem.wide:
        return unbounded
    factor = triangle(problem.expansion(solution.w).factor)
    if len(factor) < problem.size or not factor.diagonal().all():
        return unbounded
    baseline = float(problem.target @ problem.target) / 2
    excess = solution.gap * max(problem.value(solution.w), FLOOR * baseline)
    reach = fit.terms.basis.coefficients(problem.coordinates.centred_change(inverse(factor)))
    margin = 2 if problem.loss.rowwise else 1
    bounds: list[float | None] = (margin * math.sqrt(2 * excess) * lengths(reach, axis=1)).tolist()
    return bounds
