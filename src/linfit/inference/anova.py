"""Type II tests: each effect, after all others that do not contain it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from linfit.inference.wald import f_tail, wald
from linfit.numerics.linalg import Floats
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary

Effects = Mapping[frozenset[int], Sequence[int]]  # the columns of each product of variables
Test = Callable[[Sequence[int], Sequence[int]], tuple[int, float]]


def type_two(effects: Effects, test: Test, variance: float, df_residual: float) -> Iterator[dict[str, float]]:
    """`test` gives the degrees of freedom and χ² of some columns, leaving out those of their relatives."""
    for effect, columns in effects.items():
        df, chi = test(columns, [column for other, more in effects.items() if effect < other for column in more])
        f = chi / df if df else math.nan
        yield {"df": df, "sum_sq": chi * variance, "f": f, "p_value": f_tail(f, df, df_residual)}


def by_covariance(slopes: Floats, factor: Floats) -> Test:
    return lambda tested, given: (len(tested), wald(slopes, factor, tested, given) if tested else 0.0)


def by_refitting(summary: Summary, intercept: bool, variance: float) -> Test:
    """For dependent columns, where leaving one effect out can bring a dropped column back."""

    def without(columns: set[int]) -> tuple[int, float]:
        part = summary.columns([each for each in range(len(summary.mean) - 1) if each not in columns])
        dropped = {each.column for each in dependences(part, intercept)}
        problem = QuadraticProblem(
            part.columns([each for each in range(len(part.mean) - 1) if each not in dropped]), intercept
        )
        return problem.size, problem.least_sse

    def test(tested: Sequence[int], given: Sequence[int]) -> tuple[int, float]:
        (larger, least), (smaller, most) = without({*given}), without({*given, *tested})
        return larger - smaller, max(most - least, 0) / (variance or math.nan) if larger > smaller else 0.0

    return test
