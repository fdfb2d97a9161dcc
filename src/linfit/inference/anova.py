"""Type II tests: each effect, after all others that do not contain it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from linfit.design.design import Term, distinct, effect_of
from linfit.errors import Note, listed, quoted, warning
from linfit.estimation.solving import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.problem import has_likelihood
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary

# The degrees of freedom and χ² of some columns, when those of the effects that contain them are left out.
Test = Callable[[Sequence[int], Sequence[int]], tuple[int, float]]


@dataclass(frozen=True)
class EffectTest:
    """A likelihood fit has `chi_squared`, and no sums of squares or F."""

    df: int
    sum_sq: float
    f: float
    p_value: float
    mean_sq: float = math.nan
    chi_squared: float | None = None


def type_two(fit: GroupFit, slopes: Estimates) -> tuple[dict[str, EffectTest], list[Note]]:
    covariance = slopes.covariance
    assert covariance is not None
    data = fit.terms.data
    design = data.design
    classical = covariance.kind == "classical" and fit.instrumentation is None
    squares = classical and not fit.problem.loss.rowwise
    variance = covariance.sigma**2 if squares else math.nan
    if has_likelihood(fit.problem) and classical and fit.absorption is None:
        dispersion = covariance.sigma**2 if fit.problem.loss.family.dispersed else 1.0
        test = _on_kept(fit.terms, _by_likelihood(fit.problem, fit.solution.w, dispersion))
    elif fit.terms.removed and squares and fit.absorption is None:
        test = _by_refitting(data.summary, design.intercept, variance)
    else:
        test = _on_kept(fit.terms, _by_covariance(slopes))
    effects = design.without_instruments().effects
    columns = _columns_by_effect(effects, data.terms)
    rows = {}
    for name, (effect, tested) in zip(distinct(map(design.effect_name, effects)), columns.items(), strict=True):
        df, chi_squared = test(tested, [column for other, more in columns.items() if effect < other for column in more])
        found = covariance.distribution.test(chi_squared, df)
        rows[name] = EffectTest(
            df, chi_squared * variance, found.f, found.p_value, found.f * variance, found.chi_squared
        )
    untested = listed(quoted(name) for name, row in rows.items() if row.df and math.isnan(row.p_value))
    if not untested or not (fit.terms.removed or covariance.floor is not None):
        return rows, []
    cause = "their covariance is singular" if covariance.floor is not None else "they are not estimable"
    return rows, [warning(f"--anova has no test for the terms of {untested}, because {cause}.")]


def _on_kept(terms: KeptTerms, test: Test) -> Test:
    """For a test of kept terms. It is undefined if a dropped term could stand in for those left out."""
    places = {column: place for place, column in enumerate(terms.kept)}

    def on_all(tested: Sequence[int], given: Sequence[int]) -> tuple[int, float]:
        left_out = {*tested, *given}
        own, relatives = ([places[column] for column in each if column in places] for each in (tested, given))
        if any(each.column not in left_out and left_out.intersection(each.others) for each in terms.removed):
            return len(own), math.nan
        return test(own, relatives) if own else (0, 0.0)

    return on_all


def _by_likelihood(problem: LikelihoodProblem, w: Floats, dispersion: float) -> Test:
    """The rise in deviance, over the dispersion."""

    @cache
    def without(columns: frozenset[int]) -> float:
        held = np.isin(np.arange(problem.size - problem.intercept), list(columns))
        point, settled = problem.holding(held, singular=False).minimum(np.zeros(problem.size) if columns else w)
        return problem.deviance(point) / (dispersion or math.nan) if settled else math.nan

    def test(tested: Sequence[int], given: Sequence[int]) -> tuple[int, float]:
        return len(tested), abs(without(frozenset([*tested, *given])) - without(frozenset(given)))

    return test


def _columns_by_effect(effects: Sequence[Sequence[int]], terms: Sequence[Term]) -> dict[frozenset[int], list[int]]:
    columns: dict[frozenset[int], list[int]] = {frozenset(effect): [] for effect in effects}
    for column, term in enumerate(terms):
        columns[frozenset(effect_of(term))].append(column)
    return columns


def _by_covariance(slopes: Estimates) -> Test:
    return lambda tested, given: (len(tested), slopes.rows([*given, *tested]).wald(len(given)))


def _by_refitting(summary: Summary, intercept: bool, variance: float) -> Test:
    """For dependent columns, where leaving one effect out can bring a dropped column back."""

    def without(columns: set[int]) -> tuple[int, float]:
        part = summary.columns([each for each in range(len(summary.mean) - 1) if each not in columns])
        dropped = {each.column for each in dependences(part, intercept)}
        kept = [each for each in range(len(part.mean) - 1) if each not in dropped]
        problem = QuadraticProblem(part.columns(kept), intercept)
        return problem.size, problem.least_sse

    def test(tested: Sequence[int], given: Sequence[int]) -> tuple[int, float]:
        larger, least = without({*given})
        smaller, most = without({*given, *tested})
        return larger - smaller, max(most - least, 0) / (variance or math.nan) if larger > smaller else 0.0

    return test
