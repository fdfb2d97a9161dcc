"""A factor's marginal means and all differences between them, with Tukey's adjustment."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linfit import limits
from linfit.design.design import Design
from linfit.design.ordering import in_reading_order
from linfit.errors import DataError, listed, quoted, suggestion
from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance
from linfit.inference.distributions import Distribution, StudentT
from linfit.inference.estimability import estimable
from linfit.inference.grids import Grid, typical_rows
from linfit.inference.wald import Estimates, Inferred
from linfit.reading.spelling import matches

_FAR_TAIL = 1e-9  # below this, SciPy's integral has few digits, and Bonferroni's bound is close


@dataclass(frozen=True)
class Mean:
    estimate: float
    std_error: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Difference:
    estimate: float
    std_error: float
    p_value: float


@dataclass(frozen=True)
class MarginalMeans:
    """On the scale of the linear predictor."""

    levels: dict[str, Mean]
    pairs: dict[str, Difference]
    offset: float | None = None  # the value at which the offset is held


def factor_named(design: Design, name: str) -> str:
    predicting = design.without_instruments()
    factors = [predicting.variables[place].column for place in predicting.factors]
    found = matches(name, factors)
    if len(found) != 1:
        hint = suggestion(name, factors) if factors else "It has none; --categorical makes a column one."
        raise DataError(f"--means: the model has no factor {quoted(name)}. {hint}")
    return found[0]


def marginal_means(fit: GroupFit, covariance: Covariance, grid: Grid, factor: str, level: float) -> MarginalMeans:
    terms = fit.terms
    names = in_reading_order(map(str, grid[factor]))
    if len(names) > limits.COMPARED_LEVELS:
        raise DataError(
            f"--means compares at most {limits.COMPARED_LEVELS} levels, and {quoted(factor)} has {len(names):,}."
        )
    x, offsets = typical_rows(terms.data.design, terms.data.terms, grid, factor, names)
    known = estimable(terms, np.column_stack([np.ones(len(x)), x]), centred=True)
    if not known.all():
        unknown = listed(quoted(names[row]) for row in np.flatnonzero(~known))
        raise DataError(
            f"--means: the mean of {quoted(factor)} is not estimable for {unknown}, because it averages over "
            "combinations that the data lack. Leave out the product or the nested factor, or use --test."
        )
    means = Estimates.of_rows(fit.estimate.centred, fit.estimate.centre, covariance, x[:, terms.kept], offsets)
    pairs = list(combinations(range(len(names)), 2))
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    differences = means.mapped(lambda each: each[first] - each[second]).table(level)
    return MarginalMeans(
        {
            name: Mean(row.estimate, row.std_error, row.lower, row.upper)
            for name, row in zip(names, means.table(level), strict=True)
        },
        {
            f"{names[a]} - {names[b]}": Difference(
                row.estimate, row.std_error, _tukey(row, len(names), covariance.distribution)
            )
            for (a, b), row in zip(pairs, differences, strict=True)
        },
        None if terms.data.design.offset is None else float(offsets.mean()),
    )


def _tukey(difference: Inferred, means: int, distribution: Distribution) -> float:
    """The chance that the widest of all differences would be as wide as this one."""
    bonferroni = difference.p_value * math.comb(means, 2)
    if means == 2 or not bonferroni > _FAR_TAIL:
        return bonferroni
    from scipy.stats import studentized_range

    df = distribution.df if isinstance(distribution, StudentT) else math.inf
    return min(float(studentized_range.sf(math.sqrt(2) * abs(difference.t), means, df)), bonferroni)
