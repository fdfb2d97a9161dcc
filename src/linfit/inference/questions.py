"""Answer --test and --means for every group."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from linfit.design.design import INTERCEPT
from linfit.design.lookup import split_names
from linfit.design.statements import statements
from linfit.design.syntax import Phrase
from linfit.errors import DataError, Note, listed, note, quoted, warning
from linfit.estimation.solving import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.inference.coefficients import absent_references, estimable, estimable_terms, reported
from linfit.inference.means import Grid, MarginalMeans, factor_named, marginal_means, reference_grids
from linfit.inference.wald import Covariance, Estimates, Uncertainty
from linfit.summary.dataset import Dataset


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


@dataclass(frozen=True)
class Questions:
    tests: list[str]
    means: list[str]
    level: float


@dataclass(frozen=True)
class Answers:
    tests: list[Hypothesis] | None = None
    means: dict[str, MarginalMeans] | None = None
    notes: list[Note] = field(default_factory=list)


def answer(
    dataset: Dataset, fits: Mapping[str, GroupFit], uncertainties: Mapping[str, Uncertainty], asked: Questions
) -> dict[str, Answers]:
    """A question that only some groups can answer gives the others a warning. One that none can is an error."""
    flags = ["--test"] * bool(asked.tests) + ["--means"] * bool(asked.means)
    design = dataset.design
    factors = [factor_named(design, name) for name in split_names(asked.means, design.text_features)]
    grids = reference_grids(dataset, fits) if factors else {}
    found = {}
    errors = []
    for label, fit in fits.items():
        covariance = uncertainties[label].covariance
        if covariance is None:
            found[label] = Answers(notes=[warning(f"{listed(flags)} needs a converged fit with standard errors.")])
            continue
        try:
            found[label] = _answers(fit, covariance, grids.get(label, {}), factors, asked)
        except DataError as error:
            errors.append(error)
            found[label] = Answers(notes=[warning(str(error))])
    if len(errors) == len(fits):
        raise errors[0]
    return found


def _answers(fit: GroupFit, covariance: Covariance, grid: Grid, factors: list[str], asked: Questions) -> Answers:
    coefficients = reported(fit, covariance)
    tests = [test(text, fit.terms, coefficients, asked.level) for text in asked.tests]
    means = {factor: marginal_means(fit, covariance, grid, factor, asked.level) for factor in factors}
    undefined = [f"--test {quoted(each.text)}" for each in tests if math.isnan(each.p_value)]
    for factor, each in means.items():
        if any(math.isnan(row.std_error) for rows in (each.levels, each.pairs) for row in rows.values()):
            undefined.append(f"some of --means {quoted(factor)}")
    notes = (
        [warning(f"no test for {listed(undefined)}: its variance is zero or singular by construction.")]
        if undefined
        else []
    )
    design = fit.terms.data.design
    multiplied = {
        design.variables[place].column
        for effect in design.effects
        if len(effect) > 1
        for place in effect
        if place in design.factors
    }
    if averaged := [quoted(factor) for factor in factors if factor in multiplied]:
        notes.append(note(f"the means of {listed(averaged)} average over an interaction, which may hide differences."))
    return Answers(tests or None, means or None, notes)
