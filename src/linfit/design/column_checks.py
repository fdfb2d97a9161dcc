"""Judge columns by their first rows: which serve as default features, which cannot serve, and how each was read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from linfit.design.design import Design
from linfit.errors import DataError, UsageError, listed, pasteable, quoted
from linfit.frozen import frozen
from linfit.notes import Note, note, warning
from linfit.reading import dates
from linfit.reading.column import Column
from linfit.reading.complaints import delimiter_within
from linfit.reading.numbers import mostly_quantities
from linfit.reading.sample import ColumnSample
from linfit.reading.source import Source
from linfit.reading.spelling import UNNAMED

_COUNTER = re.compile(r"(?i)index|id|row[ ._]?(names?|id|no|num|number)?|level_0")
_DATE_LIKE = re.compile(r"\d\D+\d|\d{4}|[A-Za-z]{3}\W?\d\d")
_SHOWN = 60  # characters of a cell


@frozen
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
            if name not in self.named and (reason := self._flaw(self.samples[name])):
                left_out.setdefault(reason, []).append(name)
        notes = [note(f"left out {listed(map(quoted, columns))}: {reason}") for reason, columns in left_out.items()]
        dropped = {name for columns in left_out.values() for name in columns}
        return [name for name in names if name not in dropped], notes

    def refuse(self, design: Design) -> None:
        """Raise an error if a column cannot play its role. Tell the source what may help with a later stray cell."""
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
        self.source.remedies = self._role_remedies(design)

    def notes(self, design: Design) -> Iterator[Note]:
        """On how the design's columns are read."""
        columns = [design.columns[name] for name in design.numbers]
        if formats := [f"{quoted(each.name)} ({each.format_in_words})" for each in columns if each.format_in_words]:
            yield note(f"read formatted numbers in {listed(formats)}.")
        features = set(design.numeric_features)
        for column in columns:
            if column.kind == "date":
                yield self._date_note(column)
            elif column.loose:
                yield from _loose_notes(self.samples[column.name])
            elif column.name in features:
                yield from self._feature_notes(self.samples[column.name])
        for name in design.text_features:
            sample = self.samples[name]
            if sample.text and name not in features and (advice := _date_advice(sample)):
                yield note(f"read {quoted(name)} as levels. {advice}")

    def _flaw(self, sample: ColumnSample) -> str | None:
        """Why a column is no default feature, and how to make it one."""
        way_back = "--features can bring it back."
        if sample.copy:
            return "an earlier column has the same title."
        if sample.empty:
            return f"empty in {'all' if sample.complete else 'the first'} {self.rows:,} rows. {way_back}"
        if UNNAMED.fullmatch(sample.name):
            return f"a column with no name is taken for an index. {way_back}"
        if sample.declared.index:
            return f"the index of a saved DataFrame is not taken for data. {way_back}"
        if sample.text and sample.identifier:
            advice = _date_advice(sample) or _number_advice(sample) or way_back
            return f"text with about as many values as rows is taken for an identifier. {advice}"
        return None

    def _remedy(self, design: Design, sample: ColumnSample) -> str:
        """For a column of text that is needed as numbers."""
        text = _text_in(sample)
        if advice := _date_advice(sample) or _number_advice(sample):
            return f" {advice}"
        if delimiter := delimiter_within(text):
            return f" If that is several cells, pass {pasteable('--delimiter', delimiter)}."
        if sample.name in design.targets and design.response.is_plain_column and len(sample.texts) == 2:
            return " To model which of its two levels a row has, pass --loss logistic."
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
                remedies[name] = f"If the column holds codes, pass {choices}."
        return remedies

    def _date_note(self, column: Column) -> Note:
        given = self.source.reading.date_format == column.date_format
        if column.date_format == dates.CLOCK and not given:
            text = f"read {quoted(column.name)} as times of day, counted in days since midnight."
            example = self.samples[column.name].example
            if re.fullmatch(r"\d\d?:\d\d", example):
                return note(f"{text} If {example} is minutes and seconds, pass --date-format %M:%S.")
            return note(text)
        form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
        since = "midnight" if dates.is_clock(column.date_format) else "1970-01-01"
        text = f"read {quoted(column.name)} as dates or times{form}, counted in days since {since}."
        if "%y" in column.date_format and not given:
            return warning(f"{text} Two-digit years count as 1969 to 2068.")
        return note(text)

    def _feature_notes(self, sample: ColumnSample) -> Iterator[Note]:
        name = quoted(sample.name)
        if sample.name not in self.named and _COUNTER.fullmatch(sample.name):
            yield warning(f"{name} is used as a feature. If it only numbers the rows, --exclude it.")
        elif advice := _date_advice(sample):
            yield warning(f"read {name} as plain numbers. {advice}")
        elif sample.padded:
            yield note(f"read {name} as numbers; if {sample.padded} is a code, pass --categorical.")


def _text_in(sample: ColumnSample) -> str:
    return next(iter(sample.texts), sample.example)


def _date_advice(sample: ColumnSample) -> str | None:
    pattern = sample.possible_date_format
    return pattern and f"If {sample.example} is a date, pass {pasteable('--date-format', pattern)}."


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
