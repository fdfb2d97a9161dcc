"""What a model is made of: its columns, the variables computed from them, and their products."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod

from linfit import limits
from linfit.design.expression import Expression, columns_in
from linfit.errors import DataError, quoted
from linfit.reading.table import Request
from linfit.reading.values import Column, Decoder

INTERCEPT = "Intercept"

Effect = tuple[int, ...]  # a product of variables, by their places in the design
Term = tuple[tuple[int, str | int], ...]  # one column of X: each variable with its level or power


@dataclass(frozen=True)
class Variable:
    """Powers of (expression − shift), or with no powers, the levels of a column."""

    name: str
    expression: Expression
    powers: tuple[int, ...] = (1,)
    shift: float = 0.0

    @property
    def column(self) -> str:
        return next(columns_in(self.expression))

    def label(self, part: str | int) -> str:
        if isinstance(part, str):
            return f"{self.name}[{part}]"
        return self.name if part == 1 or len(self.powers) == 1 else f"{self.name}^{part}"


@dataclass(frozen=True)
class Design:
    columns: Mapping[str, Column]
    response: Variable
    variables: Sequence[Variable]
    effects: Sequence[Effect]
    intercept: bool
    decoder: Decoder
    references: Mapping[str, str] = field(default_factory=dict)
    weights: str | None = None
    by: str | None = None
    cluster: str | None = None
    fold: str | None = None

    @cached_property
    def factors(self) -> list[int]:
        """The categorical variables."""
        return [place for place, variable in enumerate(self.variables) if not variable.powers]

    @cached_property
    def numeric_features(self) -> list[str]:
        return _unique(name for each in self.variables if each.powers for name in columns_in(each.expression))

    @cached_property
    def text_features(self) -> list[str]:
        return _unique(self.variables[place].column for place in self.factors)

    @cached_property
    def targets(self) -> list[str]:
        return _unique(columns_in(self.response.expression))

    @cached_property
    def numbers(self) -> list[str]:
        """The columns that a fit reads as numbers."""
        return _unique([*self.targets, *self.numeric_features, self.weights])

    @cached_property
    def texts(self) -> list[str]:
        """The columns that a fit reads as levels."""
        return _unique([*self.text_features, self.by, self.cluster, self.fold])

    def request(self, numbers: Iterable[str], texts: Iterable[str], size: int) -> Request:
        plain = not self.decoder.thousands
        kinds = {name: "number" if plain and self.columns[name].kind == "number" else "text" for name in numbers}
        return Request(kinds | dict.fromkeys(texts, "level"), size, self.decoder.markers)

    def terms(self, levels: Mapping[int, Collection[str]]) -> list[Term]:
        """The columns of X, given the levels that occur. Factors lose their reference level as in R."""
        ordered = {place: self.ordered(place, levels.get(place, ())) for place in self.factors}
        spare, found = not self.intercept, list[Term]()
        for number, effect in enumerate(self.effects):
            choices: list[Sequence[str | int]] = []
            for place in effect:
                if place not in ordered:
                    choices.append(self.variables[place].powers)
                    continue
                margin = set(effect) - {place}
                spanned = not margin or any(margin.issubset(earlier) for earlier in self.effects[:number])
                choices.append(ordered[place][spanned and not spare :])
                spare = False
            self.check_width(len(found) + prod(map(len, choices)))
            found += [tuple(zip(effect, parts[::-1], strict=True)) for parts in product(*choices[::-1])]
        return found

    def ordered(self, place: int, levels: Collection[str]) -> list[str]:
        """Levels in code-point order, but the reference first."""
        reference = self.references.get(self.variables[place].column)
        return sorted(levels, key=lambda level: (level != reference, level))

    def names(self, terms: Iterable[Term]) -> list[str]:
        """Each term's name. One that is already taken gets a number."""
        return distinct(
            (":".join(self.variables[place].label(part) for place, part in term) for term in terms),
            [INTERCEPT] * self.intercept,
        )

    def effect_name(self, effect: Effect) -> str:
        variables = [self.variables[place] for place in effect]
        return ":".join(f"poly({v.name}, {len(v.powers)})" if len(v.powers) > 1 else v.name for v in variables)

    def check_width(self, width: int) -> None:
        if width > limits.TERMS:
            raise DataError(
                f"the model has over {limits.TERMS:,} terms, the limit. Use fewer columns, levels or interactions."
            )

    def check_levels(self, place: int, count: int) -> None:
        if count > limits.LEVELS:
            name = quoted(self.variables[place].column)
            raise DataError(f"column {name} has over {limits.LEVELS:,} levels, the limit. Use --exclude or --by.")


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    used, found = set(taken), []
    for name in names:
        unique, number = name, 1
        while unique in used:
            number += 1
            unique = f"{name}_{number}"
        used.add(unique)
        found.append(unique)
    return found


def _unique(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]
