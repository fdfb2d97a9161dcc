"""One fit as it was saved: its reported figures, together with what was kept in order to predict."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from enum import Enum
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from linfit.design.design import ONLY_GROUP, Design, Term, effect_of, measured_from
from linfit.errors import DataError, Note, note
from linfit.estimation.terms import Basis, polynomials
from linfit.fitting import working
from linfit.fitting.result import FitResult, FitSet, Result, SkippedFit
from linfit.inference import accuracy, anova, diagnostics, instrument_tests, margins, means, questions, shrinkage
from linfit.inference.predictor import FittedModel, Predictor
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats
from linfit.numerics.stacks import ByLabel
from linfit.report.record import Record, fields_of
from linfit.solvers._driver import Status
from linfit.summary.extents import RowCounts


@dataclass(frozen=True, eq=False)
class SavedFit:
    """The fit of all rows, or of one group."""

    result: FitResult
    design: Design
    predictor: Predictor

    @cached_property
    def terms(self) -> dict[str, Term]:
        """By name, in the order of the coefficients. The intercept is the product of no variables."""
        terms = [(), *self.predictor.terms] if self.design.intercept else self.predictor.terms
        return dict(zip(self.result.coefficients, terms, strict=True))

    @cached_property
    def references(self) -> dict[str, dict[str, str]]:
        """For each term, the level of each column from which it is measured."""
        design = self.design
        terms = list(self.terms.values())
        parts = {(frozenset(effect_of(term)), *part) for term in terms for part in term}
        examples = list({effect_of(term): term for term in terms}.values())
        found: dict[str, dict[str, str]] = {name: {} for name in self.terms}
        for place in design.factors:
            levels = [level for owner, level in self.predictor.levels if owner == place]
            for level in design.ordered(place, levels)[:1]:
                for name, term in self.terms.items():
                    product = frozenset({place, *effect_of(term)})
                    if measured_from(place, term, examples) and (product, place, level) not in parts:
                        found[name][design.variables[place].column] = level
        return found

    def estimates(self) -> Estimates:
        """The coefficients as reported, with their covariance."""
        predictor = self.predictor
        rows = self.result.coefficients.values()
        values = np.array([row.estimate for row in rows])
        if predictor.covariance is None:
            return Estimates(values, None)
        levels: dict[int, list[str]] = {}
        for place, level in sorted(predictor.levels):
            levels.setdefault(place, []).append(level)
        basis = Basis(predictor.centre, polynomials(self.design, predictor.terms, levels))
        errors = np.array([row.std_error for row in rows])

        def as_reported(centred: Floats) -> Floats:
            root = basis.coefficients(centred)[-len(values) :]
            root[errors == 0] = 0  # constraints fix these, though rounding leaves a trace
            return root

        return Estimates(predictor.centred, predictor.covariance).mapped(as_reported, values)


def fits_by_group(result: Result) -> dict[str, FitResult]:
    return result.fitted if isinstance(result, FitSet) else {ONLY_GROUP: result}


def saved_fits(result: Result, model: FittedModel) -> dict[str, SavedFit]:
    """By group. One that diverged was not kept. Raises ValueError if the result is not this model's."""
    design = model.design
    found = {}
    for label, fit in fits_by_group(result).items():
        if label not in model.predictors:
            continue
        predictor = model.predictors[label]
        if len(fit.coefficients) != design.intercept + len(predictor.terms) or fit.loss.name != model.loss.name:
            raise ValueError("the record is of another model")
        found[label] = SavedFit(fit, design, predictor)
    if not found:
        raise ValueError("the record holds no fit")
    return found


@contextmanager
def reading_record(name: str) -> Iterator[None]:
    """A model predicts without its record, so damage there shows only once the record is read."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        detail = f"{error} is absent" if isinstance(error, KeyError) else "a figure is missing or of the wrong kind"
        raise DataError(f"{name} is damaged ({detail}). Fit and save it again.") from None


def result_of(record: Record) -> Result:
    """Raises ValueError, TypeError or KeyError if the record is damaged. Its notes come back as plain notes."""
    if "groups" not in record:
        result: FitResult = _typed(record, FitResult)
        return result
    groups = {label: _group(each) for label, each in record["groups"].items()}
    return FitSet(_typed(record["by"], str), _typed(record["notes"], list[Note]), ByLabel.of(groups))


def _group(record: Record) -> FitResult | SkippedFit:
    if record["solver"]["status"] == Status.SKIPPED:
        return SkippedFit(record["target"], _typed(record["rows"], RowCounts), _typed(record["solver"]["reason"], str))
    result: FitResult = _typed(record, FitResult)
    return result


def _without_none(kind: Any) -> Any:
    return next(each for each in get_args(kind) if each is not NoneType) if isinstance(kind, UnionType) else kind


def _typed(value: Any, kind: Any) -> Any:
    if kind is Any or (value is None and isinstance(kind, UnionType)):
        return value
    kind = _without_none(kind)
    if kind is float and (value is None or type(value) in (int, float)):
        return math.nan if value is None else value
    if kind is Note:
        return note(_typed(value, str))
    if is_dataclass(kind):
        return _instance(_typed(value, dict), kind)
    if get_origin(kind) is dict:
        return {key: _typed(each, get_args(kind)[1]) for key, each in _typed(value, dict).items()}
    if get_origin(kind) is list:
        return [_typed(each, get_args(kind)[0]) for each in _typed(value, list)]
    if hasattr(kind, "_fields"):
        return kind(**{name: _typed(value[name], each) for name, each in get_type_hints(kind).items() if name in value})
    if issubclass(kind, Enum):
        return kind(value)
    if type(value) is not kind:
        raise TypeError("a value has the wrong type")
    return value


def _instance(record: Record, kind: Any) -> Any:
    """Keys that an earlier release did not write take their defaults."""
    values = {}
    hints = _hints(kind)
    for field in fields_of(kind):
        if field.inline and fields_of(_without_none(hints[field.name]))[0].key in record:
            values[field.name] = _typed(record, hints[field.name])
        elif not field.inline and field.key in record:
            hint = hints[field.name]  # a key that is left out when None is null only for NaN
            values[field.name] = _typed(record[field.key], float if field.optional and hint == float | None else hint)
    return kind(**values)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    """A fit's result names the types of its optional sections without loading them."""
    modules = (accuracy, anova, diagnostics, instrument_tests, margins, means, questions, shrinkage, working)
    names = {name: each for module in modules for name, each in vars(module).items()}
    return get_type_hints(kind, localns=names if kind is FitResult else None)
