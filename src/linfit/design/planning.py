"""Turn the user's options and the first rows of the data into a design."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from linfit import limits
from linfit.design.design import Design, Variable
from linfit.design.expression import columns_in, evaluate, renamed
from linfit.design.formula import Formula
from linfit.design.lists import split_names, split_pairs
from linfit.errors import Caution, DataError, UsageError, listed, quoted
from linfit.options.fitting import Settings
from linfit.options.flag import as_list
from linfit.reading import dates
from linfit.reading.sample import ColumnSample, sample_columns, typical
from linfit.reading.source import Source
from linfit.reading.spelling import UNNAMED, matches, tidy
from linfit.reading.values import Decoder

_COUNTER = re.compile(r"(?i)index|id|row[ ._]?(names?|id|no|num|number)?|level_0")
_ROLES = {"weights": "weights", "by": "by", "cluster": "cluster", "fold": "fold_column"}


def hints(settings: Settings) -> list[str]:
    """Names that the header should hold."""
    given = [settings.target, settings.weights, *as_list(settings.features), *as_list(settings.exclude)]
    names = [piece for name in given if name for piece in {str(name), *str(name).split(",")} if piece]
    return names + (Formula(settings.formula).columns if settings.formula is not None else [])


class Planner:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings, self.notes = source, settings, list[str]()
        self.formula = Formula(settings.formula) if settings.formula is not None else None
        self.response = self._response()
        mentioned = [source.find(name, adopt=True) for name in self.formula.columns] if self.formula else []
        self.features = self._names(settings.features, adopt=True)
        self.degrees = {name: _degree(text) for name, text in self._pairs("--poly", settings.poly).items()}
        self.references = self._pairs("--reference", settings.reference)
        self.forced, self.excluded = self._names(settings.categorical), self._names(settings.exclude)
        given = {role: getattr(settings, option, None) for role, option in _ROLES.items()}
        self.roles = {role: source.find(name) for role, name in given.items() if name is not None}
        self.named = {*mentioned, *self.features, *self.degrees, *self.references, *self.forced}
        self.targets = set(columns_in(self.response.expression))
        self.open = self.formula.has_dot if self.formula else settings.features is None
        taken = {*self.targets, *self.roles.values(), *self.excluded}
        self.rest = [name for name in source.columns if name not in taken] if self.open else []
        needed = (self.named - set(self.excluded)) | self.targets | set(self.roles.values()) | set(mentioned)
        wanted = needed.union(self.rest)
        self.samples, self.rows = sample_columns(source, [name for name in source.columns if name in wanted], needed)

    def design(self, shifted: bool) -> Design:
        """With `shifted`, polynomials are built about a typical value, where that leaves the model the same."""
        self.notes = []
        products, intercept = self._products()
        if not products and not intercept:
            raise UsageError("the model has no terms. Give it a feature or an intercept.")
        places = {each: place for place, each in enumerate(dict.fromkeys(v for p in products for v in p))}
        effects = list(dict.fromkeys(tuple(dict.fromkeys(places[each] for each in p)) for p in products))
        design = Design(
            {},
            self.response,
            list(places),
            effects,
            intercept,
            Decoder.of(self.settings),
            self.references,
            **self.roles,
        )
        labels = set(design.texts) - set(design.numbers)
        columns = {
            name: self.samples[name].column(self.source, name in labels) for name in design.numbers + design.texts
        }
        design = replace(design, columns=columns)
        self._check(design)
        self._remark(design)
        return self._shift(design) if shifted and (intercept or design.factors) else design

    def _response(self) -> Variable:
        target, written = self.settings.target, self.formula.response if self.formula else None
        if written is None:
            if target is None:
                raise UsageError("the formula has nothing left of ~. Write it as in 'y ~ x', or pass --target.")
            name = self.source.find(str(target), adopt=True)
            return Variable(name, ("column", name))
        if target is not None and not matches(target, [written.name]):
            raise UsageError(f"the formula explains {quoted(written.name)}, so drop --target.")
        return replace(written, expression=renamed(written.expression, lambda name: self.source.find(name, True)))

    def _names(self, values: object, adopt: bool = False) -> list[str]:
        return [self.source.find(name, adopt) for name in split_names(values, self.source.columns)]

    def _pairs(self, flag: str, values: object) -> dict[str, str]:
        pairs = split_pairs(flag, values, self.source.columns)
        return {self.source.find(name, adopt=flag == "--poly"): tidy(text) for name, text in pairs}

    def _products(self) -> tuple[list[tuple[Variable, ...]], bool]:
        rest = [self._plain(name) for name in self._usable(self.rest)]
        if self.formula is not None:
            if self.excluded and not self.formula.has_dot:
                raise UsageError("--exclude narrows a formula's dot (.), and this one has none.")
            products, intercept = self.formula.effects(self._settle, rest)
            return products, intercept and not self.settings.no_intercept
        chosen = [
            self._plain(name) for name in dict.fromkeys([*self.features, *self.degrees]) if name not in self.excluded
        ]
        return [(each,) for each in dict.fromkeys(rest + chosen)], not self.settings.no_intercept

    def _plain(self, name: str) -> Variable:
        powers = tuple(range(1, self.degrees.get(name, 1) + 1))
        return self._settle(Variable(name, ("column", name), powers))

    def _settle(self, variable: Variable) -> Variable:
        """Give a variable its columns' own names, and make it categorical if it is a column of text."""
        variable = replace(variable, expression=renamed(variable.expression, self.source.find))
        bare, name = variable.expression[0] == "column" and variable.powers == (1,), variable.column
        seen = self.samples.get(name)
        if bare and (name in self.forced or (seen is not None and seen.text)):
            return replace(variable, powers=())
        return variable

    def _usable(self, names: list[str]) -> list[str]:
        """The default features, without those that cannot be meant."""
        left_out: dict[str, list[str]] = {}
        for name in names:
            if name not in self.named and (reason := self._flaw(self.samples[name])):
                left_out.setdefault(reason, []).append(name)
        for reason, columns in left_out.items():
            self.notes.append(f"left out {listed(map(quoted, columns))}: {reason}. --features can bring it back.")
        dropped = {name for columns in left_out.values() for name in columns}
        return [name for name in names if name not in dropped]

    def _flaw(self, seen: ColumnSample) -> str | None:
        if seen.empty:
            return f"empty in {'all' if seen.complete else 'the first'} {self.rows:,} rows"
        if UNNAMED.fullmatch(seen.name):
            return "a column with no name is taken for an index"
        return (
            "text with about as many values as rows is taken for an identifier"
            if seen.text and seen.identifier
            else None
        )

    def _check(self, design: Design) -> None:
        features = {*design.numeric_features, *design.text_features}
        if len(self.targets) == 1 and self.targets & features:
            raise UsageError(f"{quoted(design.targets[0])} is the target, so it cannot also be a feature.")
        for name in design.numbers:
            seen = self.samples[name]
            if seen.text:
                raise DataError(
                    f"{self.source.name}: column {quoted(name)} holds text such as {quoted(next(iter(seen.texts)))}, "
                    f"but it is needed as a number.{self._remedy(seen)}"
                )
        if idle := [name for name in self.forced if name not in design.texts]:
            raise UsageError(f"--categorical names {quoted(idle[0])}, which is not a feature that can have levels.")
        if idle := [name for name in self.references if name not in design.text_features]:
            raise UsageError(f"--reference needs {quoted(idle[0])} to be a categorical feature. See --categorical.")
        if self.settings.date_format and all(
            c.date_format != self.settings.date_format for c in design.columns.values()
        ):
            raise DataError(
                f"no column of the model holds dates written {self.settings.date_format}. Check --date-format."
            )
        design.check_width(len(design.effects))

    def _remedy(self, seen: ColumnSample) -> str:
        return " If it holds dates, pass --date-format." if any(map(str.isdigit, next(iter(seen.texts)))) else ""

    def _remark(self, design: Design) -> None:
        for name in design.numbers:
            column, padded = design.columns[name], self.samples[name].padded
            if column.kind == "date":
                form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
                note = f"read {quoted(name)} as dates or times{form}, counted in days since 1970-01-01."
                guessed = "%y" in column.date_format and not self.settings.date_format
                self.notes.append(Caution(f"{note} Two-digit years count as 1969 to 2068.") if guessed else note)
            elif _COUNTER.fullmatch(name) and name in self.rest and name not in self.named:
                self.notes.append(
                    Caution(f"{quoted(name)} is used as a feature. If it only numbers the rows, --exclude it.")
                )
            elif padded and name in design.numeric_features:
                self.notes.append(f"read {quoted(name)} as numbers; if {padded} is a code, pass --categorical.")

    def _shift(self, design: Design) -> Design:
        powers: dict[object, Counter[int]] = {}
        for variable in design.variables:
            powers.setdefault(variable.expression, Counter()).update(variable.powers)
        whole = [
            each
            for each in design.variables
            if each.powers and 1 < len(seen := powers[each.expression]) == seen.total() == max(seen)
        ]
        products = [
            [design.variables[place] for place in effect if design.variables[place] in whole]
            for effect in design.effects
        ]
        crossed = {each.expression for product in products if len(product) > 1 for each in product}
        whole = [each for each in whole if each.expression not in crossed]
        if not whole:
            return design
        values = typical(self.source, {design.columns[name] for each in whole for name in columns_in(each.expression)})
        shifts = {}
        for each in whole:
            found = np.sort(evaluate(each.expression, values))
            shifts[each] = float(found[count // 2]) if (count := int(np.isfinite(found).sum())) else 0.0
        return replace(design, variables=[replace(each, shift=shifts.get(each, 0.0)) for each in design.variables])


def _degree(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= limits.DEGREE):
        raise UsageError(f"--poly takes a degree from 1 to {limits.DEGREE}, not {quoted(text)}.")
    return int(text)
