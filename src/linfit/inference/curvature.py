"""The shape of the objective: how steep and how flat it is, and which columns make it so."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linfit.numerics.linalg import inverse, lengths, triangle
from linfit.objectives.problem import Problem
from linfit.objectives.spectrum import Spectrum
from linfit.summary.summary import Summary

_BLAMED = 0.3  # of the largest share in a direction


def describe(problem: Problem, raw: Summary, flat: bool) -> dict[str, Any]:
    """`problem` is the scaled one. `raw` holds all columns as written, and `flat` says that some are dependent."""
    if problem.loss.rowwise:  # piecewise linear, so there is no Hessian
        nothing = dict.fromkeys(_figures(Spectrum(1, 1), flat=False), math.nan)
        return {"convexity": "convex", **nothing, "scaled": nothing, "predicted_rate": {}}
    scaled = problem.spectrum
    return {
        "convexity": "convex" if flat else "strictly convex",
        **_figures(_raw_spectrum(problem, raw, flat), flat),
        "scaled": _figures(scaled, problem.singular),
        "predicted_rate": {
            "gd": scaled.plain_rate,
            "momentum": scaled.accelerated_rate,
            "cg": scaled.accelerated_rate,
        },
    }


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


def _figures(spectrum: Spectrum, flat: bool) -> dict[str, float]:
    return {
        "condition_number": math.inf if flat else spectrum.condition,
        "largest_eigenvalue": spectrum.largest,
        "least_eigenvalue": 0.0 if flat else spectrum.least,
        "stable_learning_rate": 2 / spectrum.largest,
    }
