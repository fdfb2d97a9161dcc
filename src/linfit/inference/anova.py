"""Type II tests: each effect, after all others that do not contain it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from linfit.design.design import Term, distinct, effect_of
from linfit.estimation.group_fit import GroupFit
from linfit.inference.wald import Estimates
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary

# The degrees of freedom and χ² of some columns, when those of the effects that contain them are left out.
Test = Callable[[Sequence[int], Sequence[int]], tuple[int, float]]


@dataclass(frozen=True)
class EffectTest:
    df: int
    sum_sq: float
    f: float
    p_value: float


def type_two(fit: GroupFit, slopes: Estimates) -> dict[str, EffectTest]:
    covariance = slopes.covariance
    assert covariance is not None
    data = fit.terms.data
    design = data.design
    variance = math.nan if covariance.sandwich else covariance.sigma**2
    if fit.terms.removed and not covariance.sandwich:
        terms, test = data.terms, _by_refitting(data.summary, design.intercept, variance)
    else:
        terms, test = fit.terms.terms, _by_covariance(slopes)
    columns = _columns_by_effect(design.effects, terms)
    rows = []
    for effect, tested in columns.items():
        df, chi_squared = test(tested, [column for other, more in columns.items() if effect < other for column in more])
        f = chi_squared / df if df else math.nan
        rows.append(EffectTest(df, chi_squared * variance, f, covariance.distribution.joint_p_value(chi_squared, df)))
    return dict(zip(distinct(map(design.effect_name, design.effects)), rows, strict=True))


def _columns_by_effect(effects: Sequence[Sequence[int]], terms: Sequence[Term]) -> dict[frozenset[int], list[int]]:
    columns: dict[frozenset[int], list[int]] = {frozenset(effect): [] for effect in effects}
    for column, term in enumerate(terms):
        columns[frozenset(effect_of(term))].append(column)
    return columns


def _by_covariance(slopes: Estimates) -> Test:
    return lambda tested, given: (len(tested), slopes.rows([*given, *tested]).wald(len(given)) if tested else 0.0)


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
