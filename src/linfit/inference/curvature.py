"""The shape of the objective: how steep and how flat it is, and which columns make it so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import inverse, lengths, triangle
from linfit.objectives.problem import Problem
from linfit.objectives.spectrum import Spectrum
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
    def of(cls, spectrum: Spectrum, flat: bool) -> "Eigenvalues":
        if flat:
            return cls(math.inf, spectrum.largest, 0.0, 2 / spectrum.largest)
        return cls(spectrum.condition, spectrum.largest, spectrum.least, 2 / spectrum.largest)


@dataclass(frozen=True)
class Curvature:
    """The objective's shape on all columns as written, and on the scaled ones that solvers see."""

    convexity: str
    raw: Eigenvalues
    scaled: Eigenvalues
    predicted_rate: dict[str, float]


def describe(terms: KeptTerms, problem: Problem) -> Curvature:
    """`problem` is the scaled one."""
    if problem.loss.rowwise:
        return Curvature("convex", Eigenvalues(), Eigenvalues(), {})
    flat = bool(terms.removed if problem.penalty.ridge else terms.dependences)
    scaled = problem.spectrum
    return Curvature(
        "convex" if flat else "strictly convex",
        Eigenvalues.of(_raw_spectrum(problem, terms.raw, flat), flat),
        Eigenvalues.of(scaled, problem.singular),
        {"gd": scaled.plain_rate, "momentum": scaled.accelerated_rate, "cg": scaled.accelerated_rate},
    )


def blamed(problem: Problem, names: Sequence[str], steepest: bool) -> list[str]:
    """The coefficients that make up the Hessian's steepest direction, or its flattest."""
    if steepest or problem.singular:
        direction = np.linalg.svd(problem.stacked[:, :-1])[2][0 if steepest else -1]
    else:
        direction = np.linalg.svd(problem.inverse_factor)[0][:, 0]
    shares = np.abs(direction) * (1 if steepest else lengths(problem.stacked[:, :-1]))
    return [names[j] for j in np.argsort(-shares) if shares[j] >= _BLAMED * shares.max()]


def _raw_spectrum(problem: Problem, raw: Summary, flat: bool) -> Spectrum:
    """Of XᵀWX/n plus the ridge, where X has a column of ones if there is an intercept."""
    width, first = len(raw.mean) - 1, int(problem.intercept)
    rows = np.zeros((len(raw.factor) + 1, width + first))
    rows[0, :first], rows[0, first:], rows[1:, first:] = (
        1,
        raw.mean[:-1],
        raw.factor[:, :-1] / math.sqrt(raw.weight),
    )
    if problem.penalty.ridge and width == len(problem.coordinates.centre):
        ridge = math.sqrt(problem.penalty.ridge / raw.weight) * problem.penalty.units_of(raw)
        rows = np.vstack([rows, np.eye(width, width + first, first) * ridge[:, None]])
    upper = triangle(rows)
    with np.errstate(all="ignore"):
        return Spectrum.of(upper, None if flat else inverse(upper))
