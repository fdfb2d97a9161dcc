"""Judge columns by their first rows: which serve as default features, which cannot serve, and how each was read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from linfit.design.design import Design
from linfit.errors import DataError, Note, UsageError, listed, note, pasteable, quoted
from linfit.reading import dates
from linfit.reading.column import UNCALCULATED, UNNAMED, Column, numbers_among
from linfit.reading.numbers import mostly_quantities
from linfit.reading.sample import ColumnSample
from linfit.reading.source import Source
from linfit.reading.values import delimiter_within

_COUNTER = re.compile(r"(?i)index|idx|row[ ._]?(names?|no|num|number)?|level_0|obs|no\.?|nr\.?|#")
_ID = re.compile(r"(?i:id|rowid|.*[ ._]id|id[ ._].*)|.*[a-z](Id|ID)")
_DURATION = re.compile(r"(?i)duration|elapsed|pace|(^|[^a-z])(lap|split|length|runtime)")
_CODE_DIGITS = 3  # from which a leading zero marks a code, and not a month or an hour
_DATE_LIKE = re.compile(r"\d\D+\d|\d{4}|[A-Za-z]{3}\W?\d\d")
_SHOWN = 60  # characters of a cell


@dataclass(frozen=True, eq=False)
class ColumnChecks:
    """The sampled columns of a source, to be held against the roles that a design gives them."""

    source: Source
    samples: Mapping[str, ColumnSample]
    rows: int  # that were sampled
    named: Collection[str]  # the columns that the user named as features

    def default_features(self, names: Sequence[str]) -> tuple[list[str], list[Note]]:
        """These columns, without those that cannot be meant."""
        left_out: dict[str, list[str]] = {}
        for name in names:
            if name not in self.named and (reason := self._flaw(self.samples[name], alone=len(names) == 1)):
                left_out.setdefault(reason, []).append(name)
        notes = [note(f"left out {listed(map(quoted, columns))}: {reason}") for reason, columns in left_out.items()]
        dropped = {name for columns in left_out.values() for name in columns}
        return [name for name in names if name not in dropped], notes

    def refuse(self, design: Design, inferred: Collection[str]) -> None:
        """Raise an error if a column cannot play its role. Tell the source what may help with a later stray cell.

        The `inferred` columns are levels only because they hold text.
        """
        for name in design.numbers:
            if design.columns[name].kind == "text":
                sample = self.samples[name]
                raise DataError(
                    f"{self.source.name}: column {quoted(name)} holds text such as {quoted(_text_in(sample), _SHOWN)}, "
                    f"but it is needed as a number.{self._remedy(design, sample)}"
                )
        pattern = self.source.reading.date_format
        if pattern and all(sample.formats != [pattern] for sample in self.samples.values()):
            raise DataError(f"no column of the model holds dates written {pattern}. Check --date-format.")
        numbers = set(design.numbers)
        for name in sorted(self.source.loose_columns()):
            if name not in self.samples or (name in design.texts and name not in numbers):
                raise UsageError(f"--loose-numbers names {quoted(name)}, which the model does not use as numbers.")
        plain = {variable.column for variable in design.variables if variable.is_plain_column}
        for name in design.numbers:
            self._check_numbers(design.columns[name], name in plain)
        for name in (design.variables[place].column for place in design.factors):
            if name in inferred:
                check_not_dates(self.source, self.samples[name], "levels")
        self.source.remedies = self._role_remedies(design)

    def notes(self, design: Design) -> Iterator[Note]:
        """On how the design's columns are read."""
        columns = [design.columns[name] for name in design.numbers]
        if formats := [f"{quoted(each.name)} ({each.format_in_words})" for each in columns if each.format_in_words]:
            yield note(f"read formatted numbers in {listed(formats)}.")
        for column in columns:
            declared = self.samples[column.name].declared
            if declared.na:
                yield note(f"took {listed(declared.na)} in {quoted(column.name)} for missing, as the value labels say.")
            if column.kind == "date":
                yield self._date_note(column)
            elif column.loose:
                yield from _loose_notes(self.samples[column.name])

    def _flaw(self, sample: ColumnSample, alone: bool) -> str | None:
        """Why a column is no default feature, and how to make it one."""
        way_back = "--features can bring it back."
        if sample.copy:
            return "an earlier column has the same title."
        if sample.empty:
            return f"empty in {'all' if sample.complete else 'the first'} {self.rows:,} rows. {way_back}"
        if sample.stated.as_is or UNCALCULATED in sample.texts:
            return None
        if UNNAMED.fullmatch(sample.name):
            return f"a column with no name is taken for an index. {way_back}"
        if sample.declared.index:
            return f"the index of a saved DataFrame is not taken for data. {way_back}"
        if sample.text and sample.identifier:
            check_not_dates(self.source, sample, "levels")
            advice = _number_advice(sample) or way_back
            return f"text with about as many values as rows is taken for an identifier. {advice}"
        if self._identifies_rows(sample, alone):
            return f"whole numbers under such a name are taken for an identifier. {way_back}"
        return None

    def _identifies_rows(self, sample: ColumnSample, alone: bool) -> bool:
        """Refuses an id that repeats, which may be meant as levels, and a count that is the only feature there is."""
        is_id = bool(_ID.fullmatch(sample.name))
        if not (is_id or _COUNTER.fullmatch(sample.name)) or sample.text or sample.first is None:
            return False
        cells = sample.first.drop_null().to_pylist()
        if len(cells) < 3 or not all(cell.strip().isdecimal() for cell in cells):
            return False
        numbers = list(map(int, cells))
        distinct = len(set(numbers)) == len(numbers)
        counts = numbers[0] <= 1 and numbers[:3] == [numbers[0] + step for step in range(3)]
        if not (is_id or (counts and (distinct or sample.name in ("index", "level_0")))) or len(set(numbers)) < 3:
            return False
        if alone or (is_id and not distinct):
            raise self._codes(sample, f"holds whole numbers such as {numbers[0]}, and is named like an identifier")
        return True

    def _check_numbers(self, column: Column, plain: bool) -> None:
        """Refuse numbers that may mean something else. `plain` says that they enter the model as they are."""
        sample = self.samples[column.name]
        if column.as_is:
            return
        where = f"{self.source.name}: column {quoted(column.name)} holds"
        for code, label in sample.declared.labels.items():
            if float(code) not in numbers_among(column.na):
                raise DataError(
                    f"{where} {code}, which is labelled {quoted(label)} and lies apart from its other values. Pass "
                    f"{pasteable('--na', f'{column.name}={code}')} if it means missing, or "
                    f"{pasteable('--as-is', column.name)} if it is a number."
                )
        short_clock = column.date_format == dates.CLOCK and re.fullmatch(r"\d\d?:\d\d", sample.example)
        if short_clock and _DURATION.search(column.name) and not self.source.reading.date_format:
            raise DataError(
                f"{where} {quoted(sample.example)}. Pass --date-format %M:%S if that is minutes and seconds, "
                "or --date-format %H:%M if it is hours and minutes."
            )
        if column.kind == "number":
            check_not_dates(self.source, sample, "numbers")
            if plain and sample.padded and len(sample.padded) >= _CODE_DIGITS:
                raise self._codes(sample, f"holds {sample.padded}, with a leading zero")

    def _codes(self, sample: ColumnSample, finding: str) -> DataError:
        name = sample.name
        leave_out = "" if name in self.named else f"{pasteable('--exclude', name)} to leave it out, "
        return DataError(
            f"{self.source.name}: column {quoted(name)} {finding}. Pass {leave_out}{pasteable('--categorical', name)} "
            f"if it holds codes, or {pasteable('--as-is', name)} if it holds quantities."
        )

    def _remedy(self, design: Design, sample: ColumnSample) -> str:
        """For a column of text that is needed as numbers."""
        text = _text_in(sample)
        if advice := _date_advice(sample) or _number_advice(sample):
            return f" {advice}"
        if delimiter := delimiter_within(text):
            return f" If that is several cells, pass {pasteable('--delimiter', delimiter)}."
        if sample.name in design.targets and design.response.is_plain_column and len(sample.texts) == 2:
            return f" To model which of its two levels a row has, pass --loss logistic. {sample.codes_advice}".rstrip()
        if sample.codes_advice:
            return f" {sample.codes_advice}"
        return " If it holds dates, pass --date-format." if _DATE_LIKE.search(text) else ""

    def _role_remedies(self, design: Design) -> dict[str, str]:
        """Only a feature that enters as it is could be levels instead, and only one that nobody named left out."""
        remedies = {}
        for variable in design.variables:
            if not variable.is_plain_column:
                continue
            name = variable.column
            if design.columns[name].kind == "number" and not design.columns[name].formatted:
                flags = ["--categorical"] if name in self.named else ["--exclude", "--categorical"]
                choices = " or ".join(pasteable(flag, name) for flag in flags)
                remedies[name] = self.samples[name].codes_advice or f"If the column holds codes, pass {choices}."
        return remedies

    def _date_note(self, column: Column) -> Note:
        given = self.source.reading.date_format == column.date_format
        if column.date_format == dates.CLOCK and not given:
            return note(f"read {quoted(column.name)} as times of day, counted in days since midnight.")
        form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
        start = "1 January" if "%d" in column.date_format else "midnight"
        since = start if dates.is_clock(column.date_format) else "1970-01-01"
        text = f"read {quoted(column.name)} as dates or times{form}, counted in days since {since}."
        return note(f"{text} Two-digit years count as 1969 to 2068." if "%y" in column.date_format else text)


def check_not_dates(source: Source, sample: ColumnSample, reading: str) -> None:
    """Refuse to read as `reading` what may be dates, such as 20190115 and Mar-19."""
    if not (sample.stated.as_is or sample.declared.categorical) and (choices := sample.date_choices):
        raise DataError(
            f"{source.name}: column {quoted(sample.name)} holds {quoted(sample.example)}. Pass "
            f"{choices} if it holds dates, or {pasteable('--as-is', sample.name)} "
            f"if it holds {reading}."
        )


def _text_in(sample: ColumnSample) -> str:
    return next(iter(sample.texts), sample.example)


def _date_advice(sample: ColumnSample) -> str | None:
    return sample.date_choices and f"If {sample.example} is a date, pass {sample.date_choices}."


def _number_advice(sample: ColumnSample) -> str | None:
    if sample.declared.categorical or not mostly_quantities(sample.values):
        return None
    return f"To take the number in each cell, pass {pasteable('--loose-numbers', sample.name)}."


def _loose_notes(sample: ColumnSample) -> Iterator[Note]:
    ignored = sample.ignored
    if ignored or not sample.complete:
        found = listed(quoted(text, 20) for text in ignored) or "nothing"
        extent = "" if sample.complete else " in its first rows, and any other text later"
        yield note(f"took the number in each cell of {quoted(sample.name)}, ignoring {found}{extent}.")
