"""Wald tests of linear hypotheses about the coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.design.design import INTERCEPT
from linfit.design.linear import statements
from linfit.design.tokens import Phrase
from linfit.errors import DataError, quoted
from linfit.estimation.terms import KeptTerms
from linfit.inference.estimability import absent_references, estimable, estimable_terms
from linfit.inference.wald import Estimates


@dataclass(frozen=True)
class Hypothesis:
    """A joint test. One equation also has the estimate of its left side less its right."""

    text: str
    df: int
    f: float
    p_value: float
    estimate: float
    std_error: float
    lower: float
    upper: float
    chi_squared: float | None = None  # in place of `f`, for a likelihood fit


def test(text: str, terms: KeptTerms, coefficients: Estimates, level: float) -> Hypothesis:
    """`coefficients` are the reported ones, with a covariance."""
    phrase = Phrase(text, "--test")
    equations = statements(phrase, [INTERCEPT if terms.intercept else "", *terms.data.names])
    if any(each.relation not in (None, "==") for each in equations):
        raise phrase.fault("a test takes equations, as in a = 0, b = c")
    weights = np.array([each.weights for each in equations])
    if np.linalg.matrix_rank(weights / np.abs(weights).max(axis=1, keepdims=True)) < len(weights):
        raise phrase.fault("one equation repeats or contradicts the others")
    if not estimable(terms, weights).all():
        raise DataError(
            f"--test {quoted(text)} is not estimable: its value depends on which dependent term was dropped. "
            "Leave out one of the dependent terms, or test something else."
        )
    kept = weights[:, [0, *(column + 1 for column in terms.kept)]]
    if (lacking := absent_references(terms)) and kept[:, ~estimable_terms(terms)].any():
        reference = quoted(terms.data.usual_references[lacking[0]])
        raise DataError(f"--test {quoted(text)} is not estimable: these rows lack the reference level {reference}.")
    found = coefficients.combined(kept, np.array([each.constant for each in equations]))
    assert found.covariance is not None
    joint = found.covariance.distribution.test(found.wald(), len(kept))
    row = found.table(level)[0]
    single = (row.estimate, row.std_error, row.lower, row.upper) if len(kept) == 1 else (math.nan,) * 4
    return Hypothesis(text, len(kept), joint.f, joint.p_value, *single, joint.chi_squared)
