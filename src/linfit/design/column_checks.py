"""Judge columns by their first rows: which serve as default features, which cannot serve, and how each was read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from linfit.design.design import Design
from linfit.errors import DataError, listed, quoted
from linfit.notes import Note, note, warning
from linfit.reading import dates
from linfit.reading.sample import ColumnSample
from linfit.reading.source import Source
from linfit.reading.spelling import UNNAMED

_COUNTER = re.compile(r"(?i)index|id|row[ ._]?(names?|id|no|num|number)?|level_0")


@dataclass(frozen=True)
class ColumnChecks:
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
        notes = [
            note(f"left out {listed(map(quoted, columns))}: {reason}. --features can bring it back.")
            for reason, columns in left_out.items()
        ]
        dropped = {name for columns in left_out.values() for name in columns}
        return [name for name in names if name not in dropped], notes

    def refuse(self, design: Design) -> None:
        """Raise an error if a column cannot play its role."""
        for name in design.numbers:
            sample = self.samples[name]
            if sample.text:
                raise DataError(
                    f"{self.source.name}: column {quoted(name)} holds text such as {quoted(next(iter(sample.texts)))}, "
                    f"but it is needed as a number.{self._remedy(design, sample)}"
                )
        pattern = self.source.reading.date_format
        if pattern and all(sample.formats != [pattern] for sample in self.samples.values()):
            raise DataError(f"no column of the model holds dates written {pattern}. Check --date-format.")

    def notes(self, design: Design) -> Iterator[Note]:
        features = set(design.numeric_features)
        for name in design.numbers:
            column = design.columns[name]
            padded = self.samples[name].padded
            if column.kind == "date":
                form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
                text = f"read {quoted(name)} as dates or times{form}, counted in days since 1970-01-01."
                guessed = "%y" in column.date_format and not self.source.reading.date_format
                yield warning(f"{text} Two-digit years count as 1969 to 2068.") if guessed else note(text)
            elif _COUNTER.fullmatch(name) and name in features and name not in self.named:
                yield warning(f"{quoted(name)} is used as a feature. If it only numbers the rows, --exclude it.")
            elif padded and name in features:
                yield note(f"read {quoted(name)} as numbers; if {padded} is a code, pass --categorical.")

    def _flaw(self, sample: ColumnSample) -> str | None:
        if sample.empty:
            return f"empty in {'all' if sample.complete else 'the first'} {self.rows:,} rows"
        if UNNAMED.fullmatch(sample.name):
            return "a column with no name is taken for an index"
        if sample.text and sample.identifier:
            return "text with about as many values as rows is taken for an identifier"
        return None

    def _remedy(self, design: Design, sample: ColumnSample) -> str:
        return " If it holds dates, pass --date-format." if any(map(str.isdigit, next(iter(sample.texts)))) else ""
