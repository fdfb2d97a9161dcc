"""A fit's coefficients as they are reported: the intercept, and the slopes of the terms as written."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linfit.design.design import measured_from
from linfit.errors import Note, listed, quoted, warning
from linfit.estimation.solving import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.inference.wald import Covariance, Estimates, Inferred
from linfit.numerics.linalg import Floats, Mask, inverse, lengths, triangle
from linfit.objectives.problem import FLOOR
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.summary import Summary

_CANCELLED = 1e-7  # a sum this small, beside the sizes of its parts, is zero
_CANCELLED_CONSTANT = 1e-11  # the same for the means of dependent columns, which may be timestamps
_PINNED = 1e-11  # what rounding leaves of the error of an intercept that constraints fix
_NEGLIGIBLE_GAP = 1e-9
_FAINT_RIDGE = 1e11  # a condition number
NEARLY_DEPENDENT = 1000  # a variance inflation factor


def estimable_terms(terms: KeptTerms) -> Mask:
    """For the intercept, or its place, and then for each kept term. A group may lack the level they compare with."""
    known = np.ones(len(terms.kept) + 1, bool)
    if terms.removed:
        known = np.count_nonzero(null_vectors(terms), axis=1)[[0, *(column + 1 for column in terms.kept)]] == 0
    for place in absent_references(terms):
        known &= [False, *(not measured_from(place, term, terms.terms) for term in terms.terms)]
    return known


def absent_references(terms: KeptTerms) -> list[int]:
    """The factors whose terms are measured from another level in this group than in the others."""
    data = terms.data
    return [
        place
        for place, levels in data.levels.items()
        if data.usual_references[place] not in levels
        and len({part for term in data.terms for owner, part in term if owner == place}) < len(levels)
    ]


def null_vectors(terms: KeptTerms) -> Floats:
    """A column for each dependence: a change of the intercept and of all terms that changes no fitted value."""
    summary = terms.data.summary
    vectors: Floats = np.zeros((len(summary.mean), len(terms.removed)))
    for number, dependence in enumerate(terms.removed):
        vectors[np.array(dependence.others, int) + 1, number] = dependence.weights
        vectors[dependence.column + 1, number] = -1
    if not terms.removed:
        return vectors
    means = summary.mean[:-1] * terms.intercept
    spreads = (np.abs(means) + summary.deviation[:-1] * _CANCELLED / _CANCELLED_CONSTANT) @ np.abs(vectors[1:])
    if not terms.full_basis.polynomials:
        vectors[0] = -means @ vectors[1:]
    else:
        vectors = terms.full_basis.coefficients(vectors)
    vectors[0] *= terms.intercept & (np.abs(vectors[0]) > _CANCELLED_CONSTANT * spreads)
    return vectors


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


def collinearity_notes(fit: GroupFit) -> Iterator[Note]:
    scaled = fit.scaled
    dependent = fit.terms.singular and scaled.summary.count > scaled.size
    if dependent and scaled.penalty.ridge and scaled.spectrum.condition > _FAINT_RIDGE:
        yield warning("this penalty is too weak to separate dependent columns from rounding. Raise it.")
    if not fit.ordinary or fit.instrumentation is not None:
        return
    # Powers of a number far from zero are always alike, so it is the shifted ones that decide whether to warn.
    if (scaled.inverse_factor[int(scaled.intercept) :] ** 2).sum(axis=1).max(initial=0) > NEARLY_DEPENDENT:
        assert isinstance(scaled, QuadraticProblem)
        inflation = variance_inflation(fit, scaled.bread, fit.terms.summary)
        named = np.flatnonzero(inflation >= min(NEARLY_DEPENDENT, inflation.max()))
        largest = format(inflation.max(), ".0f" if 1e6 <= inflation.max() < 1e10 else ".6g")  # as tables write it
        yield warning(
            f"{listed(quoted(fit.terms.names[j]) for j in named)}: nearly dependent on other terms "
            f"(variance inflated up to {largest} times), so hard to tell apart."
        )


def variance_inflation(fit: GroupFit, bread: Floats, weighted: Summary) -> Floats:
    """1/(1 − R²ⱼ) = (XᵀWX)⁻¹ⱼⱼ times column j's sum of squares, which is uncentred without an intercept."""
    basis = fit.terms.basis
    summary = basis.unshifted(weighted)
    factor = summary.factor if fit.terms.intercept else summary.about(0 * summary.mean)
    return (lengths(basis.coefficients(bread)[1:], axis=1) * lengths(factor)[:-1]) ** 2
