"""What a model is made of: its columns, the variables computed from them, and their products."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, product
from math import prod

from linfit import limits
from linfit.design.derived import Derived, inputs_of
from linfit.design.encodings import NumericEncoding, Part
from linfit.design.expression import Expression
from linfit.design.variable import Variable
from linfit.errors import DataError, quoted
from linfit.reading.column import level_meant
from linfit.reading.values import Column

INTERCEPT = "Intercept"
ONLY_GROUP = ""  # the label of all rows, without --by
Effect = tuple[int, ...]  # a product of variables, by their places in the design
Term = tuple[tuple[int, Part], ...]  # one column of X: each variable of an effect, with one of its parts
_LEVEL = re.compile(r"\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Design:
    """All that is needed to turn rows of a table into rows of the model matrix, for a fit or for a prediction."""

    columns: Mapping[str, Column]
    response: Variable
    variables: Sequence[Variable]
    effects: Sequence[Effect]  # the exogenous ones, then any endogenous ones, then any instruments
    intercept: bool
    references: Mapping[str, str] = field(default_factory=dict)
    weights: Variable | None = None
    by: str | None = None
    offset: Variable | None = None
    classes: tuple[str, ...] = ()  # of a categorical response: the level that counts as 0, then the event
    absorbed: tuple[tuple[str, ...], ...] = ()  # the columns of each factor whose effects are not terms
    clusters: tuple[str, ...] = ()
    time: Variable | None = None  # the order of the rows, for errors that allow correlation over time
    unit: str | None = None  # each of whose levels is one series
    fold: str | None = None
    endogenous: tuple[Effect, ...] = ()
    instruments: tuple[Effect, ...] = ()
    most_terms: int = limits.TERMS
    contrasted: frozenset[tuple[Effect, int]] = frozenset()  # factors in products that lose their reference anyway
    subtracts_offset: bool = False  # whether the offset is taken from the target, as there is no link
    frequency: Variable | None = None  # how many observations each row stands for
    repeats: bool = False  # whether rows are then repeated, because some step needs single observations

    @property
    def spans_constant(self) -> bool:
        """Whether an intercept, or absorbed effects, stand for a column of ones."""
        return self.intercept or bool(self.absorbed)

    @cached_property
    def factors(self) -> list[int]:
        """The categorical variables."""
        return [place for place, variable in enumerate(self.variables) if variable.is_factor]

    @cached_property
    def numeric_features(self) -> list[str]:
        return _unique(name for variable in self.variables for name in variable.numbers)

    @cached_property
    def text_features(self) -> list[str]:
        return _unique(name for variable in self.variables for name in variable.texts)

    @cached_property
    def targets(self) -> list[str]:
        return _unique([*self.response.numbers, *self.response.texts])

    @cached_property
    def absorbed_columns(self) -> list[str]:
        return _unique(name for factor in self.absorbed for name in factor)

    @cached_property
    def predictor_numbers(self) -> list[str]:
        """The columns that a prediction reads as numbers."""
        return _unique([*self.numeric_features, *(self.offset.numbers if self.offset else ())])

    @cached_property
    def predictor_texts(self) -> list[str]:
        """The columns that a prediction reads as levels."""
        return _unique(
            [*self.text_features, *(self.offset.texts if self.offset else ()), self.by, *self.absorbed_columns]
        )

    @cached_property
    def expressions(self) -> list[Expression]:
        variables = (self.response, *self.variables, self.weights, self.frequency, self.offset, self.time)
        return [each.expression for each in variables if each]

    @cached_property
    def numbers(self) -> list[str]:
        """The columns that a fit reads as numbers."""
        return _unique([*self._own_numbers, *inputs_of(self._own_numbers + self._own_texts, self.columns, "column")])

    @cached_property
    def _own_numbers(self) -> list[str]:
        others = (name for each in (self.weights, self.frequency, self.time) if each for name in each.numbers)
        return _unique([*self.response.numbers, *self.predictor_numbers, *others])

    @cached_property
    def texts(self) -> list[str]:
        """The columns that a fit reads as levels."""
        return _unique([*self._own_texts, *inputs_of(self._own_numbers + self._own_texts, self.columns, "level")])

    @cached_property
    def _own_texts(self) -> list[str]:
        others = (name for each in (self.weights, self.frequency, self.time) if each for name in each.texts)
        return _unique([*self.predictor_texts, *self.response.texts, *others, *self.clusters, self.unit, self.fold])

    def terms(self, levels: Mapping[int, Collection[str]]) -> list[Term]:
        """The columns of X, given the levels that occur. Factors lose their reference level as in R."""
        ordered = {place: self.ordered(place, levels.get(place, ())) for place in self.factors}
        constant_spanned = self.spans_constant
        found: list[Term] = []
        for number, effect in enumerate(self.effects):
            choices: list[Sequence[Part]] = []
            for place in effect:
                encoding = self.variables[place].encoding
                if isinstance(encoding, NumericEncoding):
                    choices.append(encoding.parts)
                    continue
                loses_reference = constant_spanned and self._spanned_before(set(effect) - {place}, number)
                loses_reference |= (effect, place) in self.contrasted
                choices.append(ordered[place][1:] if loses_reference else ordered[place])
                constant_spanned = True  # the first factor of a model with no intercept keeps all its levels
            self.check_width(len(found) + prod(map(len, choices)))
            found += [tuple(zip(effect, parts[::-1], strict=True)) for parts in product(*choices[::-1])]
        return found

    def _spanned_before(self, margin: set[int], number: int) -> bool:
        return not margin or any(margin.issubset(earlier) for earlier in self.effects[:number])

    def definition(self, variable: Variable) -> Expression:
        """Its own expression, or that of the derived column which it names."""
        column = self.columns[variable.column] if variable.is_plain_column else None
        return column.expression if isinstance(column, Derived) else variable.expression

    def ordered(self, place: int, levels: Collection[str]) -> list[str]:
        """Levels in code-point order, but the reference first."""
        asked = self.references.get(self.variables[place].column)
        reference = None if asked is None else level_meant(asked, levels)
        return sorted(levels, key=lambda level: (level != reference, level))

    def names(self, terms: Iterable[Term]) -> list[str]:
        """Each term's name. One that is already taken gets a number."""
        written = (":".join(self.variables[place].label(part) for place, part in term) for term in terms)
        return distinct(written, [INTERCEPT] if self.intercept else [])

    def effect_name(self, effect: Effect) -> str:
        variables = (self.variables[place] for place in effect)
        return ":".join(variable.encoding.effect_name(variable.name) for variable in variables)

    def without_instruments(self) -> "Design":
        """The design that predicts. Variables that serve only as instruments are the last, so no place changes."""
        if not self.instruments:
            return self
        effects = self.effects[: -len(self.instruments)]
        variables = self.variables[: max(map(max, effects)) + 1]
        return replace(self, variables=variables, effects=effects, endogenous=(), instruments=())

    def check_width(self, width: int) -> None:
        if width > self.most_terms:
            raise DataError(
                f"the model has over {self.most_terms:,} terms, the limit. Use fewer columns, levels or interactions, "
                "or --absorb a factor of many levels. --lasso and --ridge take more columns."
            )

    def check_levels(self, place: int, count: int) -> None:
        if count > limits.LEVELS:
            name = quoted(self.variables[place].column)
            raise DataError(
                f"column {name} has over {limits.LEVELS:,} levels, the limit. Use --absorb, --exclude or --by."
            )


def effect_of(term: Term) -> Effect:
    return tuple(place for place, _ in term)


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    used = set(taken)
    found = []
    for name in names:
        unique = name
        number = 1
        while unique in used:
            number += 1
            unique = f"{name}_{number}"
        used.add(unique)
        found.append(unique)
    return found


def _unique(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def measured_from(factor: int, term: Term, terms: Sequence[Term]) -> bool:
    """Whether a term's coefficient depends on a factor's reference level, as that of x does in x*factor."""
    own = {factor, *effect_of(term)}
    return any(set(effect_of(other)) == own for other in terms)


def in_reading_order(levels: Iterable[str]) -> list[str]:
    """Numeric if they are all numbers, and otherwise by code point."""
    ordered = sorted(levels)
    with suppress(ValueError):
        if not any(math.isnan(float(level)) for level in ordered):
            return sorted(ordered, key=float)
    return ordered


def terms_in_reading_order(names: Iterable[str]) -> list[str]:
    """Terms that differ only in their levels are put in the order of those, the first factor's varying fastest."""
    found: list[str] = []
    for _, run in groupby(names, key=lambda name: _LEVEL.sub("[]", name)):
        family = list(run)
        for place in range(len(_LEVEL.findall(family[0]))):
            levels = {name: _LEVEL.findall(name)[place] for name in family}
            ranks = {level: rank for rank, level in enumerate(in_reading_order(set(levels.values())))}
            family = [name for _, _, name in sorted((ranks[levels[name]], at, name) for at, name in enumerate(family))]
        found += family
    return found
