"""Whether two saved fits share their rows and one lies within the other, and the test between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeAlias

from linfit.design.design import Term
from linfit.design.encodings import Polynomial
from linfit.fitting.result import FitResult
from linfit.inference.distributions import Distribution, Normal, StudentT
from linfit.model.saved_fit import SavedFit
from linfit.numerics.linalg import EPSILON
from linfit.objectives.losses import is_likelihood

_NOTICEABLE = 1e-3  # of a test statistic: what a solver's gap, or rounding, may add or take away
Product: TypeAlias = frozenset[tuple[object, object]]  # a term, as any model would know it: each variable and its part
_TOLERANCE = 1e-9  # for sums that were taken in another order
_COARSEST = 0.01  # a spread that is known less well than this shows nothing


class Method(Enum):
    SUMS_OF_SQUARES = "F"
    LIKELIHOOD_RATIO = "likelihood ratio"
    WALD = "Wald"  # with the larger model's covariance


@dataclass(frozen=True)
class NestedTest:
    """It is an F test if it has residual degrees of freedom, and otherwise a χ² test."""

    method: Method
    df: int
    p_value: float
    f: float | None = None
    df_residual: float | None = None
    chi_squared: float | None = None


class NoValidTest(Exception):
    """Its message says why."""


def is_within(smaller: SavedFit, larger: SavedFit) -> bool:
    """Whether the larger explains the same target with more, and can make each term of the smaller from its own.

    That goes by how terms are written. It is not seen that a spline holds a straight line, or that one column is
    the sum of two others.
    """
    if _problem(smaller) != _problem(larger) or not _absorbed(smaller) <= _absorbed(larger):
        return False
    if len(smaller.terms) >= len(larger.terms) and _absorbed(smaller) == _absorbed(larger):
        return False
    own = {_product(larger, term) for term in larger.terms.values()}
    if larger.design.absorbed:
        own.add(frozenset())
    levels = _levels(larger)
    return all(
        name in larger.result.dropped or _spanned(_product(smaller, term), own, levels)
        for name, term in smaller.terms.items()
    )


def nested_test(smaller: SavedFit, larger: SavedFit) -> NestedTest:
    """For fits of the same rows, one within the other. Raises NoValidTest."""
    results = (smaller.result, larger.result)
    if any(each.bayes for each in results):
        raise NoValidTest("Bayesian fits are compared by their evidence")
    if any(each.penalty for each in results):
        raise NoValidTest("a penalised fit has no valid test")
    if any(each.constraints for each in results):
        raise NoValidTest("constraints change what is tested")
    if not all(each.converged for each in results):
        raise NoValidTest("a fit did not converge")
    if any(each.solver.run.iterative and each.solver.run.gap * each.rows.sample_size > _NOTICEABLE for each in results):
        raise NoValidTest("a solver stopped too far from its optimum; lower --tol")
    if all(map(_has_comparable_loss, results)):
        return _by_fit(smaller, larger)
    return _by_covariance(smaller, larger)


def _has_comparable_loss(result: FitResult) -> bool:
    """Deviances at different thetas do not compare, and only a null deviance shows that the targets agree."""
    statistics = result.statistics
    unconfirmed = statistics.theta is not None or (statistics.deviance is not None and result.absorbed)
    return result.model.std_errors == "classical" and result.first_stage is None and not unconfirmed


def _by_fit(smaller: SavedFit, larger: SavedFit) -> NestedTest:
    """From the fall in the sum of squares or in the deviance."""
    if not target_confirmed(smaller, larger):
        raise NoValidTest("their files cannot show that the targets had the same values")
    if _absorbed(smaller) != _absorbed(larger) and len(_absorbed(larger)) > 2:
        raise NoValidTest("the degrees of freedom of three absorbed factors may not be exact")
    before = smaller.result.statistics
    after = larger.result.statistics
    df = before.df_residual - after.df_residual
    if not (df >= 1 and math.isfinite(df) and after.df_residual > 0 and after.loss > 0):
        raise NoValidTest("the larger adds no parameter, or leaves no residual")
    loss = larger.result.loss
    known = is_likelihood(loss) and not loss.family.dispersed  # whether the noise's variance is
    variance = 1.0 if known else after.dispersion or after.loss / after.df_residual
    fall = (before.loss - after.loss) / variance
    if not fall > -_NOTICEABLE:
        raise NoValidTest("the larger fits worse, so their columns cannot be the same")
    method = Method.LIKELIHOOD_RATIO if is_likelihood(loss) else Method.SUMS_OF_SQUARES
    return _test(method, Normal() if known else StudentT(after.df_residual), max(fall, 0.0), int(df))


def _test(method: Method, distribution: Distribution, chi_squared: float, df: int) -> NestedTest:
    found = distribution.test(chi_squared, df)
    if not isinstance(distribution, StudentT):
        return NestedTest(method, df, found.p_value, chi_squared=found.chi_squared)
    return NestedTest(method, df, found.p_value, found.f, distribution.df)


def _by_covariance(smaller: SavedFit, larger: SavedFit) -> NestedTest:
    """That the added coefficients are all 0. This holds for robust errors, robust losses and instruments."""
    estimates = larger.estimates()
    if estimates.covariance is None:
        raise NoValidTest("the larger has no standard errors")
    if _absorbed(smaller) != _absorbed(larger):
        raise NoValidTest("absorbed effects can be tested only under classical errors")
    shared = {_product(smaller, term) for term in smaller.terms.values()}
    added = [place for place, term in enumerate(larger.terms.values()) if _product(larger, term) not in shared]
    if len(shared) + len(added) != len(larger.terms):
        raise NoValidTest("these errors need the same reference levels and dropped terms in both")
    chi_squared = estimates.rows(added).wald()
    if not math.isfinite(chi_squared):
        raise NoValidTest("the covariance of the added terms is singular")
    distribution = estimates.covariance.distribution
    if isinstance(distribution, StudentT) and len(added) > distribution.df:
        raise NoValidTest("there are too few clusters for so many terms")
    return _test(Method.WALD, distribution, chi_squared, len(added))


def _problem(fit: SavedFit) -> object:
    """All that two models must share, apart from their rows."""
    design = fit.design
    model = fit.result.model
    target = design.response.expression, design.classes, design.weights, design.offset
    return target, model.loss, model.quantile, model.frequency, set(fit.result.first_stage or ())


def _absorbed(fit: SavedFit) -> set[frozenset[str]]:
    return {frozenset(factor) for factor in fit.design.absorbed}


def _product(fit: SavedFit, term: Term) -> Product:
    return frozenset((_variable(fit, place), part) for place, part in term)


def _variable(fit: SavedFit, place: int) -> object:
    """A power is the same term in a polynomial of any degree. A spline's part depends on all its knots."""
    variable = fit.design.variables[place]
    return variable.expression, Polynomial if isinstance(variable.encoding, Polynomial) else variable.encoding


def _levels(fit: SavedFit) -> dict[object, set[str]]:
    """Those of each factor that occur in the rows."""
    found: dict[object, set[str]] = {}
    for place, level in fit.predictor.levels:
        found.setdefault(_variable(fit, place), set()).add(level)
    return found


def _spanned(product: Product, terms: set[Product], levels: dict[object, set[str]]) -> bool:
    """A factor's indicators sum to 1, so any one of them, or their sum, can be made from the others."""
    if product in terms:
        return True
    return any(product in related and related - {product} <= terms for related in _sums(product, levels))


def _sums(product: Product, levels: dict[object, set[str]]) -> Iterator[set[Product]]:
    """For each factor: the product without it, and with each of its levels."""
    for factor, names in levels.items():
        rest = frozenset(part for part in product if part[0] != factor)
        yield {rest, *(rest | {(factor, name)} for name in names)}


class _Figure(NamedTuple):
    value: float
    error: float

    def differs(self, other: "_Figure") -> bool:
        return abs(self.value - other.value) > self.error + other.error


def rows_differ(first: SavedFit, second: SavedFit) -> bool:
    """Whether anything shows that the rows, or the values in them, were not the same."""
    if first.result.rows.used != second.result.rows.used:
        return True
    ranges = _ranges(first)
    if any(ranges.get(column, own) != own for column, own in _ranges(second).items()):
        return True
    if first.design.weights != second.design.weights:
        return False
    means = dict(_means(first))
    if any(means[term].differs(mean) for term, mean in _means(second) if term in means):
        return True
    spreads = _spreads(first, second)
    return spreads is not None and spreads[0].differs(spreads[1])


def target_confirmed(first: SavedFit, second: SavedFit) -> bool:
    """Whether both hold a measure of the target's spread, and the two agree."""
    spreads = _spreads(first, second)
    return spreads is not None and not spreads[0].differs(spreads[1])


def _ranges(fit: SavedFit) -> dict[str, tuple[float, float]]:
    ends = zip(fit.predictor.least.tolist(), fit.predictor.greatest.tolist(), strict=True)
    return dict(zip(fit.design.numeric_features, ends, strict=True))


def _means(fit: SavedFit) -> Iterator[tuple[object, _Figure]]:
    """Of each plain column and each level's indicator. Only a fit with an intercept keeps them."""
    if not fit.design.intercept:
        return
    ranges = _ranges(fit)
    for term, mean in zip(fit.predictor.terms, fit.predictor.centre.tolist(), strict=True):
        place, part = term[0]
        variable = fit.design.variables[place]
        if len(term) == 1 and (variable.is_plain_column or variable.is_factor):
            size = 1.0 if variable.is_factor else max(map(abs, ranges[variable.column]))
            yield (variable.column, part), _Figure(mean, _TOLERANCE * size)


def _spreads(first: SavedFit, second: SavedFit) -> tuple[_Figure, _Figure] | None:
    """The same measure of both targets, if there is one."""
    if _target(first) != _target(second):
        return None
    about_zero = first.design.spans_constant != second.design.spans_constant
    one = _spread(first, about_zero)
    other = _spread(second, about_zero)
    return None if one is None or other is None else (one, other)


def _target(fit: SavedFit) -> object:
    design = fit.design
    return design.response.expression, design.weights, design.offset, fit.result.model.loss, fit.result.model.frequency


def _spread(fit: SavedFit, about_zero: bool) -> _Figure | None:
    """The null deviance, or the total sum of squares that R² implies."""
    statistics = fit.result.statistics
    if statistics.null_deviance is not None:
        unknown = about_zero or statistics.theta is not None or math.isnan(statistics.null_deviance)
        return None if unknown else _Figure(statistics.null_deviance, _TOLERANCE * statistics.null_deviance)
    unexplained = 1 - statistics.r_squared
    if not unexplained > EPSILON / _COARSEST:
        return None
    total = statistics.sse / unexplained
    if about_zero and fit.design.spans_constant:
        if fit.design.weights or fit.design.absorbed or fit.result.constraints or fit.result.solver.run.iterative:
            return None
        mean = float(fit.predictor.centred[0])
        total += fit.result.rows.sample_size * mean * mean
    error = total * (_TOLERANCE + EPSILON / unexplained)
    return _Figure(total, error) if math.isfinite(total) else None
