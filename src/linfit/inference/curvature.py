"""The shape of the objective: how steep and how flat it is, and which columns make it so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from linfit.estimation.terms import KeptTerms
from linfit.numerics import spectrum
from linfit.numerics.linalg import Floats, inverse, triangle
from linfit.numerics.spectrum import Spectrum
from linfit.objectives.problem import Problem
from linfit.summary.summary import Summary

_BLAMED = 0.3  # of the largest share in a direction


@dataclass(frozen=True)
class Eigenvalues:
    """The extremes of a Hessian, and what follows from them. All are NaN for a loss that has no fixed one."""

    condition_number: float = math.nan
    largest_eigenvalue: float = math.nan
    least_eigenvalue: float = math.nan
    stable_learning_rate: float = math.nan

    @classmethod
    def of(cls, extremes: Spectrum, flat: bool) -> "Eigenvalues":
        if flat:
            return cls(math.inf, extremes.largest, 0.0, 2 / extremes.largest)
        return cls(extremes.condition, extremes.largest, extremes.least, 2 / extremes.largest)


@dataclass(frozen=True)
class Curvature:
    """The objective's shape on all columns as written, and on the scaled ones that solvers see."""

    convexity: str
    raw: Eigenvalues = field(metadata={"inline": True})
    scaled: Eigenvalues
    predicted_rate: dict[str, float]

    @classmethod
    def of(cls, raw: Spectrum, scaled: Spectrum, flat: bool = False, singular: bool = False) -> "Curvature":
        """Of a quadratic that is `flat` in some direction on the raw columns, or `singular` on the scaled ones."""
        rates = {"gd": scaled.plain_rate, "momentum": scaled.accelerated_rate, "cg": scaled.accelerated_rate}
        convexity = "convex" if flat else "strictly convex"
        return cls(convexity, Eigenvalues.of(raw, flat), Eigenvalues.of(scaled, singular), rates)


def describe(terms: KeptTerms, problem: Problem) -> Curvature:
    """`problem` is the scaled one."""
    if problem.loss.rowwise:
        return Curvature("convex", Eigenvalues(), Eigenvalues(), {})
    flat = bool(terms.removed) or problem.singular
    return Curvature.of(_raw_spectrum(problem, terms.raw, flat), problem.spectrum, flat, problem.singular)


def raw_rows(raw: Summary, intercept: bool) -> Floats:
    """A factor of XᵀWX/n, where X has a column of ones if there is an intercept."""
    rows: Floats = raw.about(0 * raw.mean)[..., :-1] / np.sqrt(raw.weight)[..., None, None]
    return np.insert(rows, 0, np.eye(1, rows.shape[-2]), axis=-1) if intercept else rows


def blamed(problem: Problem, names: Sequence[str], steepest: bool) -> list[str]:
    """The coefficients that make up the Hessian's steepest direction, or its flattest."""
    if problem.wide and (steepest or not problem.singular):
        extreme = spectrum.steepest if steepest else spectrum.flattest
        direction = extreme(problem.matrix, problem.ridge).direction
    elif steepest:
        direction = np.linalg.svd(problem.triangular[0])[2][0]
    elif problem.singular:  # one more column than there are rows is enough for a flat direction
        direction = np.linalg.svd(problem.matrix[:, : len(problem.matrix) + 1])[2][-1]
    else:
        direction = np.linalg.svd(problem.inverse_factor)[0][:, 0]
    shares = np.abs(direction) * (1 if steepest else problem.column_sizes[: len(direction)])
    return [names[j] for j in np.argsort(-shares) if shares[j] >= _BLAMED * shares.max()]


def _raw_spectrum(problem: Problem, raw: Summary, flat: bool) -> Spectrum:
    """With the ridge."""
    first = int(problem.intercept)
    rows = raw_rows(raw, problem.intercept)
    ridge = np.zeros(rows.shape[1])
    if problem.penalty.ridge and not flat:
        ridge[first:] = problem.penalty.ridge / raw.weight * problem.penalty.units_of(raw) ** 2
    with np.errstate(all="ignore"):
        if flat:
            return Spectrum.of(rows, None)
        if problem.wide:
            return Spectrum.of_wide(rows, ridge)
        upper = triangle(np.vstack([rows, np.diag(np.sqrt(ridge))]) if ridge.any() else rows)
        return Spectrum.of(upper, inverse(upper))
