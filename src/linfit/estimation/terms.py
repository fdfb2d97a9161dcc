"""Choose the terms of one group's fit, and convert between their centred form and coefficients as reported."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.blocks import BlockPlan
from linfit.design.design import INTERCEPT, Design, Term
from linfit.design.lookup import split_names
from linfit.errors import DataError, Note, counted, listed, note, quoted, suggestion, warning
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats, Mask
from linfit.numerics.twofold import Pair
from linfit.reading.column import matches
from linfit.summary.dataset import GroupData
from linfit.summary.rank import Dependence, dependences, is_singular, under_penalty
from linfit.summary.summary import Summary

_MOST_NOTES = 10


class Polynomial(NamedTuple):
    shift: float
    base: Sequence[int]  # places in the line, where 0 is the constant; empty if the model lacks them
    places: dict[int, int]  # of each power

    @property
    def whole(self) -> bool:
        """Whether all lower powers are there, so that the shift leaves the model as it was."""
        return bool(self.base) and max(self.places) == len(self.places)


def polynomials(design: Design, terms: Sequence[Term], levels: Mapping[int, Collection[str]]) -> list[Polynomial]:
    """`levels` holds those that occur in the rows, for each factor's place in the design."""
    places = {term: place for place, term in enumerate(terms, 1)}
    found: dict[tuple[object, Term], Polynomial] = {}
    for term, place in places.items():
        for owner, power in term:
            variable = design.variables[owner]
            if not variable.shift:
                continue
            rest = tuple(part for part in term if part[0] != owner)
            base = _base(design, rest, places, levels)
            polynomial = found.setdefault((variable.expression, rest), Polynomial(variable.shift, base, {}))
            polynomial.places[int(power)] = place
    return list(found.values())


def _base(design: Design, rest: Term, places: dict[Term, int], levels: Mapping[int, Collection[str]]) -> list[int]:
    """The places that sum to what multiplies the powers. For 1, the intercept's or those of all levels of a factor."""
    if rest:
        return [places[rest]] if rest in places else []
    if design.spans_constant:
        return [0]
    factors = ([places.get(((place, level),), 0) for level in each] for place, each in levels.items())
    return next((found for found in factors if all(found)), [])


@dataclass(frozen=True, eq=False)
class Basis:
    """A line is [level, slopes], and fits level + (x − centre)·slopes. Coefficients are [intercept, slopes].

    A polynomial's columns hold (x − shift)ᵏ times its base: the constant, another term, or a factor's levels.
    """

    centre: Floats
    polynomials: Sequence[Polynomial] = ()

    def coefficients(self, lines: Floats, low: Floats | None = None) -> Floats:
        """Of a line, or of each column of a matrix. `low` holds the line's rounding errors."""
        if not self.polynomials and low is None:
            found = lines.copy()
            columns = found if lines.ndim > self.centre.ndim else found[..., None]
            columns[..., :1, :] -= self.centre[..., None, :] @ columns[..., 1:, :]
            return found
        matrix = lines.reshape(len(lines), -1)
        exact = Pair(matrix, np.zeros_like(matrix) if low is None else low.reshape(matrix.shape))
        return twofold.matmul(self._expansion(-1), exact).high.reshape(lines.shape)

    def line(self, coefficients: Floats) -> Floats:
        line = self._unshifting() @ coefficients if self.polynomials else coefficients.copy()
        line[0] += self.centre @ line[1:]
        return line

    def unshifted(self, summary: Summary) -> Summary:
        """The summary of plain powers. Its factor is no longer triangular unless the powers ascend."""
        if not self.polynomials:
            return summary
        change = np.eye(len(summary.mean) + 1)
        change[:-1, :-1] = self._unshifting()
        return replace(summary, mean=np.append(1, summary.mean) @ change[:, 1:], factor=summary.factor @ change[1:, 1:])

    def _unshifting(self) -> Floats:
        """The matrix that takes coefficients of plain powers to those of shifted ones."""
        return replace(self, centre=0 * self.centre)._expansion(1).high

    def _expansion(self, sign: int) -> Pair:
        """The binomial theorem for (x + sign·s)ᵏ in exact arithmetic, with the centre taken out."""
        high = np.eye(len(self.centre) + 1)
        high[0, 1:] = -self.centre
        low = np.zeros_like(high)
        for shift, base, places in self.polynomials:
            for power, column in places.items():
                for lower in range(power):
                    for row in [places[lower]] if lower else base:
                        binomial = comb(power, lower) * Fraction(sign * shift) ** (power - lower)
                        exact = binomial + Fraction(high[row, column])
                        high[row, column] = float(exact)
                        low[row, column] = float(exact - Fraction(high[row, column]))
        return Pair(high, low)


@dataclass(frozen=True, eq=False)
class KeptTerms:
    """A group's data on the terms that are fitted. Columns are counted among all of the group's terms."""

    data: GroupData
    shrunk: bool  # whether a penalty or a prior tells dependent terms apart
    exempt: Mask | None  # the columns that it leaves alone
    removed: list[Dependence]

    @classmethod
    def of(cls, data: GroupData, shrunk: bool, unpenalized: object = None) -> "KeptTerms":
        intercept = data.design.intercept
        exempt = _exempt(data, unpenalized)
        _check_magnitudes(data)
        if shrunk:
            removed = under_penalty(data.summary, intercept, exempt, data.noise)
        else:
            removed = dependences(data.summary, intercept, data.noise)
        terms = cls(data, shrunk, exempt, removed)
        if not terms.kept and data.design.absorbed:
            raise DataError(f"every feature is absorbed by {_effects(data)}, so there is nothing to fit.")
        if not terms.kept and not intercept:
            raise DataError("every feature is zero in the used rows, so there is nothing to fit.")
        return terms

    @property
    def intercept(self) -> bool:
        return self.data.design.intercept

    @cached_property
    def kept(self) -> list[int]:
        gone = {each.column for each in self.removed}
        return [column for column in range(len(self.data.terms)) if column not in gone]

    @cached_property
    def terms(self) -> list[Term]:
        return [self.data.terms[column] for column in self.kept]

    @cached_property
    def names(self) -> list[str]:
        return [self.data.names[column] for column in self.kept]

    @property
    def labels(self) -> list[str]:
        """The names of the coefficients."""
        return [INTERCEPT, *self.names] if self.intercept else self.names

    @cached_property
    def summary(self) -> Summary:
        return self.data.summary.columns(self.kept)

    @cached_property
    def folds(self) -> list[Summary]:
        return [fold.columns(self.kept) for fold in self.data.folds.values()]

    @property
    def blocks(self) -> BlockPlan:
        return self.data.blocks.columns(self.kept)

    @cached_property
    def singular(self) -> bool:
        """Whether dependent terms were kept."""
        noise = None if self.data.noise is None else self.data.noise[self.kept]
        return self.shrunk and is_singular(self.summary, self.intercept, noise)

    @cached_property
    def basis(self) -> Basis:
        return _basis(self.data, self.terms, self.summary)

    @cached_property
    def full_basis(self) -> Basis:
        """Of all terms, the dropped ones too."""
        return _basis(self.data, self.data.terms, self.data.summary) if self.removed else self.basis

    @property
    def raw(self) -> Summary:
        """The summary of all terms, as they are written."""
        return self.full_basis.unshifted(self.data.summary)

    def needs_plain_powers(self, refitted: bool) -> bool:
        """Whether an absent term makes shifted powers differ from plain ones, here or in the refits of a test."""
        if not all(each.whole for each in (*self.basis.polynomials, *self.full_basis.polynomials)):
            return True
        return bool(self.basis.polynomials and self.removed and refitted)

    @property
    def dropped(self) -> list[str]:
        constant = [self.data.design.variables[place].name for place in self._constant_factors]
        return [self.data.names[each.column] for each in self.removed] + constant

    def why_dropped(self, dependence: Dependence) -> str:
        names = self.data.names
        if not dependence.others and self.data.rows.separated:
            return (
                f"{quoted(names[dependence.column])} is constant or absorbed by {_effects(self.data)} once the "
                "separated rows are left out. If it marks only counts of 0, it has no finite estimate"
            )
        if not dependence.others and self.data.design.absorbed:
            return f"{quoted(names[dependence.column])} is absorbed by {_effects(self.data)}"
        if not dependence.others:
            return f"{quoted(names[dependence.column])} is constant"
        others = listed(quoted(names[other]) for other in dependence.others)
        return f"{quoted(names[dependence.column])} depends exactly on {others}, to 12 digits"

    def notes(self) -> Iterator[Note]:
        data = self.data
        needed = len(data.terms) + self.intercept
        names = [quoted(data.names[each.column]) for each in self.removed]
        if needed > data.rows.used and not self.shrunk:
            yield warning(
                f"there are more terms ({needed}) than rows ({data.rows.used}), so the fit is not unique, and "
                f"{listed(names)} had to be dropped. --ridge or --lasso can keep them all."
            )
        else:
            yield from (warning(f"dropped a term: {self.why_dropped(each)}.") for each in self.removed[:_MOST_NOTES])
            if names[_MOST_NOTES:]:
                yield warning(f"also dropped, as dependent: {listed(names[_MOST_NOTES:])}.")
        for place, levels in data.levels.items():
            variable = data.design.variables[place]
            usual = data.usual_references[place]
            if place in self._constant_factors:
                yield note(f"dropped a term: {quoted(variable.name)} is constant ({quoted(levels[0])}).")
            elif usual not in levels:
                yield warning(
                    f"{variable.label(usual)} is absent, so the reference level here is {quoted(min(levels))}."
                )

    @cached_property
    def _constant_factors(self) -> list[int]:
        """Those with one level, which is their reference, so that they make no term."""
        used = {place for term in self.data.terms for place, _ in term}
        return [place for place, levels in self.data.levels.items() if len(levels) == 1 and place not in used]


def check_rows(used: int, coefficients: int, must_suffice: bool) -> None:
    if not used or (must_suffice and used < coefficients):
        raise DataError(f"too few rows to fit: {used} for {counted(coefficients, 'coefficient')}.")


def _effects(data: GroupData) -> str:
    return f"the effects of {listed(quoted(':'.join(factor)) for factor in data.design.absorbed)}"


def _basis(data: GroupData, terms: Sequence[Term], summary: Summary) -> Basis:
    return Basis(summary.mean[:-1] * data.design.intercept, polynomials(data.design, terms, data.levels))


def _check_magnitudes(data: GroupData) -> None:
    sizes = np.abs(data.summary.factor).max(axis=0, initial=0) + np.abs(data.summary.mean)
    tiny = (sizes > 0) & (sizes < 1 / limits.MAGNITUDE)
    if tiny.any():
        name = [*data.names, data.design.response.name][int(tiny.argmax())]
        raise DataError(f"all values of {quoted(name)} are below the limit of {1 / limits.MAGNITUDE:g}. Rescale it.")


def _exempt(data: GroupData, given: object) -> Mask | None:
    """--unpenalized takes terms, or columns, which stand for all terms made of them alone."""
    design = data.design
    columns = list(dict.fromkeys(design.numeric_features + design.text_features))
    names = split_names(given, columns + data.names)
    if not names:
        return None
    owners = [{design.variables[place].column for place, _ in term} for term in data.terms]
    exempt = np.zeros(len(owners), bool)
    for name in names:
        found = matches(name, columns) or matches(name, data.names)
        if not found:
            raise DataError(f"--unpenalized: no feature is called {quoted(name)}. {suggestion(name, columns)}")
        exempt |= np.array(
            [owner == {found[0]} or term == found[0] for owner, term in zip(owners, data.names, strict=True)], bool
        )
    return exempt
