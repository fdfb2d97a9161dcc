"""What the user asked for, with every name matched to a column of the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from linfit import limits
from linfit.design.binding import check_functions, names_in
from linfit.design.conditions import Condition
from linfit.design.derived import definitions
from linfit.design.formula import Formula, absorbed_names
from linfit.design.lookup import find_column, split_names, split_pairs
from linfit.design.syntax import Name, Node, Phrase, Span, parse
from linfit.errors import DataError, UsageError, quoted
from linfit.options.fit_options import ModelOptions
from linfit.options.flag import as_list
from linfit.reading.column import matches, tidy
from linfit.reading.source import Source


@dataclass(frozen=True)
class Roles:
    """What the options of later steps ask of the design."""

    by: str | None = None
    clusters: Sequence[str] = ()
    time: str | None = None
    unit: str | None = None
    fold: str | None = None
    where: Sequence[str] = ()
    holdout: Sequence[str] = ()
    offset: str | None = None
    absorb: Sequence[str] = ()
    two_classes: bool = False  # whether the response may be categorical
    log_scale: bool = False  # whether the terms add up to log odds or a log mean
    event: str | None = None
    penalised: bool = False
    linked: bool = False  # whether a link lies between the linear predictor and the target
    by_observation: bool = False  # whether some step cannot take a frequency as a weight


@dataclass(frozen=True)
class Written:
    """A column, or an expression on columns."""

    phrase: Phrase
    node: Node

    @classmethod
    def column(cls, name: str) -> "Written":
        return cls(Phrase(name, "the column"), Name(Span(0, len(name)), name))

    @classmethod
    def read(cls, flag: str, text: str | None, source: Source) -> "Written | None":
        """A column's whole name is never taken for an expression."""
        if text is None:
            return None
        if matches(text, source.names) or not set(text) & set("(*/^+"):
            return cls.column(source.find(text))
        phrase = Phrase(text, flag)
        node = parse(phrase)
        check_functions(phrase, node)
        return cls(phrase, node)


@dataclass(frozen=True)
class Specification:
    formula: Formula | None
    response: Written
    weights: Written | None
    frequency: Written | None
    offset: Written | None
    time: Written | None
    spellings: Mapping[str, str]  # the column that each name in those stands for
    features: list[str]
    degrees: Mapping[str, int]
    references: Mapping[str, str]
    categorical: list[str]
    excluded: list[str]
    by: str | None
    fold: str | None
    clusters: tuple[str, ...]
    unit: str | None
    absorbed: tuple[tuple[str, ...], ...]

    @classmethod
    def read(cls, source: Source, options: ModelOptions, roles: Roles) -> "Specification":
        """A column takes the spelling with which the user first names it as a target or a feature."""

        def names(values: object, adopt: bool = False) -> list[str]:
            return [source.find(name, adopt) for name in split_names(values, source.names)]

        def pairs(flag: str, values: object, adopt: bool = False) -> dict[str, str]:
            return {source.find(name, adopt): tidy(text) for name, text in split_pairs(flag, values, source.names)}

        formula = None if options.formula is None else Formula.read(options.formula)
        response = _response(source, formula, options.target)
        mentioned = [*names_in(response.node), *(formula.names if formula else ())]
        spellings = {name.name: source.find(name.name, adopt=True) for name in mentioned}
        features = names(options.features, adopt=True)
        degrees = {name: _degree(text) for name, text in pairs("--poly", options.poly, adopt=True).items()}
        weights = Written.read("--weights", options.weights, source)
        frequency = Written.read("--frequency", options.frequency, source)
        offset = Written.read("--offset", roles.offset, source)
        time = Written.read("--time", roles.time, source)
        for written in filter(None, [weights, frequency, offset, time]):
            spellings |= {name.name: find_column(source, written.phrase, name) for name in names_in(written.node)}
        return cls(
            formula,
            response,
            weights,
            frequency,
            offset,
            time,
            spellings,
            features,
            degrees,
            references=pairs("--reference", options.reference),
            categorical=names(options.categorical),
            excluded=names(options.exclude),
            by=None if roles.by is None else source.find(roles.by),
            fold=None if roles.fold is None else source.find(roles.fold),
            clusters=tuple(dict.fromkeys(names(roles.clusters))),
            unit=None if roles.unit is None else source.find(roles.unit),
            absorbed=_absorbed(source, formula, roles.absorb),
        )

    def columns_of(self, written: Written | None) -> list[str]:
        return [self.spellings[name.name] for name in names_in(written.node)] if written else []

    @property
    def named_features(self) -> set[str]:
        mentioned = [self.spellings[name.name] for name in self.formula.names] if self.formula else []
        return {*mentioned, *self.features, *self.degrees, *self.references, *self.categorical}

    @property
    def with_other_roles(self) -> set[str]:
        """The columns that are no default features. One that weights are merely computed from may still be."""
        weighting = self.columns_of(self.weights) if self.weights and isinstance(self.weights.node, Name) else []
        absorbed = [name for factor in self.absorbed for name in factor]
        formula = self.formula
        instrumental = [formula.endogenous, formula.instruments] if formula else []
        return {
            *self.columns_of(self.response),
            *self.columns_of(self.offset),
            *weighting,
            *self.columns_of(self.frequency),
            *filter(None, [self.by, self.fold, self.unit]),
            *self.columns_of(self.time),
            *self.clusters,
            *absorbed,
            *(self.spellings[name.name] for part in instrumental if part for name in names_in(part)),
        }


def hints(options: ModelOptions, roles: Roles) -> list[str]:
    """Names that the header should hold."""
    given = [options.target, options.weights, options.frequency, *as_list(options.features), *as_list(options.exclude)]
    names = [piece for name in given if name for piece in {str(name), *str(name).split(",")} if piece]
    if options.formula is not None:
        names += [name.name for name in Formula.read(options.formula).names]
    names += Condition.mentioned("--where", roles.where)
    derived = {name: [each.name for each in names_in(node)] for name, _, node in definitions(options.let)}
    return [name for name in chain(names, *derived.values()) if name not in derived]


def _response(source: Source, formula: Formula | None, target: str | None) -> Written:
    if formula is None or formula.response is None:
        if target is None:
            raise UsageError("the formula has nothing left of ~. Write it as in 'y ~ x', or pass --target.")
        return Written.column(source.find(str(target), adopt=True))
    name = formula.phrase.shown(formula.response.span)
    if target is not None and not matches(target, [name]):
        raise UsageError(f"the formula explains {quoted(name)}, so drop --target.")
    return Written(formula.phrase, formula.response)


def _absorbed(source: Source, formula: Formula | None, given: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    factors = [[name] if matches(name, source.names) else name.split(":") for name in split_names(given, source.names)]
    if formula is not None and formula.absorbed is not None:
        factors += [[name.name for name in each] for each in absorbed_names(formula.phrase, formula.absorbed)]
    try:
        found = [tuple(dict.fromkeys(map(source.find, factor))) for factor in factors]
    except DataError as error:
        raise DataError(f"cannot absorb effects: {error}") from None
    return tuple({frozenset(factor): factor for factor in found}.values())


def _degree(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= limits.DEGREE):
        raise UsageError(f"--poly takes a degree from 1 to {limits.DEGREE}, not {quoted(text)}.")
    return int(text)
