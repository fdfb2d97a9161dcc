"""One fit as it was saved: its reported figures, together with what was kept in order to predict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.design.design import ONLY_GROUP, Design, Term, effect_of, measured_from
from linfit.errors import DataError
from linfit.estimation.basis import Basis
from linfit.estimation.shifted_powers import polynomials
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats
from linfit.results.fit import FitResult, FitSet, Result
from linfit.results.model import FittedModel, Predictor


@dataclass(frozen=True)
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
