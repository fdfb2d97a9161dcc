"""Turn the user's options and the first rows of the data into a design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit import limits
from linfit.design.binding import Binder
from linfit.design.column_checks import ColumnChecks
from linfit.design.conditions import Condition, no_row_meets
from linfit.design.derived import define, inputs_of, rebound
from linfit.design.design import Design, Effect
from linfit.design.encodings import Categorical, NumericEncoding, Polynomial
from linfit.design.formula import Expansion, Product
from linfit.design.lookup import split_names
from linfit.design.specification import Roles, Specification, Written
from linfit.design.syntax import Phrase
from linfit.design.variable import Variable, written_number, written_variable
from linfit.errors import DataError, Note, UsageError, listed, pasteable, quoted, ticked, warning
from linfit.options.fit_options import ModelOptions
from linfit.reading.column import Column
from linfit.reading.sample import ColumnSample, sample_columns, typical
from linfit.reading.source import Source
from linfit.reading.table import Declaration

_LARGEST_LOGARITHM = 35  # of any exposure that is likely


@dataclass(frozen=True, eq=False)
class Plan:
    """A design that has yet to learn from all the rows, and the conditions that choose those rows."""

    design: Design
    where: Condition | None
    holdout: Condition | None
    markers: Mapping[str, frozenset[str]]  # by column: texts that could be either missing values or levels
    checks: ColumnChecks
    notes: list[Note]


def plan(source: Source, options: ModelOptions, roles: Roles) -> Plan:
    define(source, options.let, split_names(options.categorical, source.columns))
    asked = Specification.read(source, options, roles)
    where = Condition.read("--where", roles.where, source, asked.categorical)
    holdout = Condition.read("--holdout", roles.holdout, source, asked.categorical)

    takes_the_rest = asked.formula.has_dot if asked.formula else options.features is None
    taken = asked.with_other_roles | set(asked.excluded)
    rest = [name for name in source.names if name not in taken] if takes_the_rest else []
    rest = _apart_from_the_target(rest, asked, source.computed) if source.computed else rest
    needed = (asked.named_features - set(asked.excluded)) | asked.with_other_roles | set(asked.spellings.values())
    wanted = needed.union(rest, *(condition.columns for condition in (where, holdout) if condition))
    samples, rows = sample_columns(source, [name for name in source.names if name in wanted], needed, where)
    if not rows:
        raise no_row_meets("--where", source)
    checks = ColumnChecks(source, samples, rows, asked.named_features)
    rest, notes = checks.default_features(rest)

    builder = _Builder(source, asked, samples)
    expansion = builder.expansion(rest)
    intercept = expansion.intercept and not options.no_intercept and not asked.absorbed
    design = builder.design(expansion, intercept, roles)
    _check_roles(design, asked, [name for each in (where, holdout) if each for name in each.texts])
    checks.refuse(design, builder.inferred)
    design.check_width(len(design.effects))
    if roles.log_scale and design.offset and design.offset.is_plain_column:
        _check_offset(source, design.columns[design.offset.column], where)
    columns = dict(design.columns)
    markers = {}
    for name in design.texts:
        if name not in design.numbers:
            columns[name], markers[name] = samples[name].as_levels(columns[name], source)
    design = replace(design, columns=rebound(columns))
    return Plan(
        design, where, holdout, markers, checks, [*notes, *checks.notes(design), *_endogeneity_notes(expansion, design)]
    )


def _apart_from_the_target(names: list[str], asked: Specification, derived: Mapping[str, Column]) -> list[str]:
    """No default feature is what the target or an offset is derived from, or is itself derived from the target."""
    targets = asked.columns_of(asked.response)
    targets += inputs_of(targets, derived)
    taken = {*targets, *inputs_of(asked.columns_of(asked.offset) + asked.columns_of(asked.frequency), derived)}
    return [name for name in names if name not in taken and set(inputs_of([name], derived)).isdisjoint(targets)]


class _Builder:
    def __init__(self, source: Source, asked: Specification, samples: Mapping[str, ColumnSample]) -> None:
        self._source = source
        self._asked = asked
        self._samples = samples
        self._categorical = set(asked.categorical)
        self.inferred: set[str] = set()  # the columns that are levels only because they hold text

    def expansion(self, rest: list[str]) -> Expansion:
        asked = self._asked
        if asked.formula is None:
            chosen = [name for name in [*asked.features, *asked.degrees] if name not in asked.excluded]
            return Expansion([(self._plain(name),) for name in dict.fromkeys(rest + chosen)], intercept=True)
        if asked.excluded and not asked.formula.has_dot:
            raise UsageError("--exclude narrows a formula's dot (.), and this one has none.")
        binder = self._binder(asked.formula.phrase)
        return asked.formula.expand(
            lambda node: self._typed(written_variable(binder, node)), list(map(self._plain, rest))
        )

    def design(self, expansion: Expansion, intercept: bool, roles: Roles) -> Design:
        asked = self._asked
        products = [*expansion.exogenous, *expansion.endogenous, *expansion.instruments]
        if not products and not intercept:
            raise UsageError(
                f"the model has no terms. Give it a feature{'' if asked.absorbed else ' or an intercept'}."
            )
        _check_instruments(expansion)
        places = {each: place for place, each in enumerate(dict.fromkeys(v for product in products for v in product))}

        def effects(chosen: Sequence[Product]) -> tuple[Effect, ...]:
            return tuple(tuple(places[variable] for variable in product) for product in chosen)

        design = Design(
            self._source.computed,
            self._response(roles),
            list(places),
            effects(products),
            intercept,
            {name: self._source.stated(name).level(level) for name, level in asked.references.items()},
            weights=self._number(asked.weights) if asked.weights else None,
            by=asked.by,
            offset=self._number(asked.offset) if asked.offset else None,
            absorbed=asked.absorbed,
            clusters=asked.clusters,
            time=self._number(asked.time) if asked.time else None,
            unit=asked.unit,
            fold=asked.fold,
            endogenous=effects(expansion.endogenous),
            instruments=effects(expansion.instruments),
            most_terms=limits.PENALISED_TERMS if roles.penalised else limits.TERMS,
            subtracts_offset=asked.offset is not None and not roles.linked,
            frequency=self._number(asked.frequency) if asked.frequency else None,
        )
        knots = any(isinstance(each.encoding, NumericEncoding) and each.encoding.needs_sample for each in places)
        if design.frequency and (roles.by_observation or knots or design.absorbed):
            design = replace(design, repeats=True)
        labels = set(design.texts) - set(design.numbers)
        columns = {
            name: self._samples[name].column(self._source, name in labels) for name in design.numbers + design.texts
        }
        return replace(design, columns=columns)

    def _response(self, roles: Roles) -> Variable:
        response = self._number(self._asked.response)
        if not (roles.two_classes and response.is_plain_column):
            if roles.event is not None:
                raise UsageError(f"--event names a level of a column, and {quoted(response.name)} is computed.")
            return response
        coded = self._source.declarations().get(response.column, Declaration()).class_codes
        return replace(response, encoding=Categorical()) if coded or roles.event is not None else self._typed(response)

    def _number(self, written: Written) -> Variable:
        return written_number(self._binder(written.phrase), written.node)

    def _binder(self, phrase: Phrase) -> Binder:
        spellings = self._asked.spellings
        return Binder(
            phrase,
            lambda name: self._samples[spellings[name.name]].column(self._source, label=True),
            categorical=self._categorical,
            mention=self._source.mention,
        )

    def _plain(self, name: str) -> Variable:
        return self._typed(Variable(name, ("column", name), Polynomial.of_degree(self._asked.degrees.get(name, 1))))

    def _typed(self, variable: Variable) -> Variable:
        """A bare column of text is categorical."""
        if variable.is_plain_column and (variable.column in self._categorical or self._samples[variable.column].text):
            self.inferred |= {variable.column} - self._categorical
            return replace(variable, encoding=Categorical())
        return variable


def _check_instruments(expansion: Expansion) -> None:
    parts = {
        "an exogenous term": expansion.exogenous,
        "an endogenous term": expansion.endogenous,
        "an instrument": expansion.instruments,
    }
    seen: dict[Product, str] = {}
    for role, products in parts.items():
        for product in products:
            if seen.setdefault(product, role) != role:
                name = quoted(":".join(variable.name for variable in product))
                raise UsageError(f"{name} is both {seen[product]} and {role}. Write it in one part only.")


def _endogeneity_notes(expansion: Expansion, design: Design) -> Iterator[Note]:
    def columns(product: Product) -> set[str]:
        names = [name for variable in product for name in (*variable.numbers, *variable.texts)]
        return {name for name in (*names, *inputs_of(names, design.columns)) if not inputs_of([name], design.columns)}

    endogenous = list(map(columns, expansion.endogenous))
    others = [*expansion.exogenous, *expansion.instruments] if endogenous else []
    if suspects := [each for each in others if any(read <= columns(each) for read in endogenous)]:
        names = listed(quoted(":".join(variable.name for variable in product)) for product in suspects)
        yield warning(
            f"computed from an endogenous term, but taken as exogenous: {names}. The estimates are then biased. "
            "List such a term as endogenous, with instruments of its own."
        )


def _check_offset(source: Source, column: Column, where: Condition | None) -> None:
    values = typical(source, [column], where)[column.name] if column.kind == "number" else np.zeros(0)
    if (values > _LARGEST_LOGARITHM).any() and not column.as_is:
        flag = pasteable("--offset", f"log({ticked(column.name)})")
        raise DataError(
            f"the offset {quoted(column.name)} reaches {np.nanmax(values):g}, but it is added on the scale of "
            f"logarithms. Pass {flag} if it is an exposure, or {pasteable('--as-is', column.name)} if it is not."
        )


def _check_roles(design: Design, asked: Specification, compared_as_text: Sequence[str]) -> None:
    features = {*design.numeric_features, *design.text_features}
    features.update(inputs_of(features, design.columns))
    if len(design.targets) == 1 and design.targets[0] in features:
        raise UsageError(f"{quoted(design.targets[0])} is the target, so it cannot also be a feature.")
    if design.targets[0] in design.absorbed_columns:
        raise UsageError(f"{quoted(design.targets[0])} is the target, so its effects cannot be absorbed.")
    if len(design.clusters) > 2:
        raise UsageError("--cluster takes one column or two.")
    if idle := [name for name in asked.categorical if name not in (*design.texts, *compared_as_text)]:
        raise UsageError(f"--categorical names {quoted(idle[0])}, which is not a feature that can have levels.")
    factors = {design.variables[place].column for place in design.factors}
    if idle := [name for name in asked.references if name not in factors]:
        raise UsageError(f"--reference needs {quoted(idle[0])} to be a categorical feature. See --categorical.")
