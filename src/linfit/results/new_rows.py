"""Read new rows as a model read its own, however their file spells dates, numbers and levels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from linfit.design.design import Design
from linfit.errors import UsageError
from linfit.notes import Note, warning
from linfit.reading import dates
from linfit.reading.sample import sample_columns
from linfit.reading.source import POINT, Source
from linfit.reading.values import Decoder, Levels


def adapted(design: Design, source: Source, numbers: list[str]) -> Design:
    """The model's kinds and markers, with this source's spelling of the numeric columns that will be read."""
    own = Decoder.of(source.reading)
    pattern = source.reading.date_format
    columns = dict(design.columns)
    dated = [name for name in numbers if columns[name].kind == "date"]
    if pattern and not dated:
        raise UsageError("--date-format does not apply, because the model has no dates.")
    for name, sample in (sample_columns(source, dated, ())[0] if dated else {}).items():
        fits = not sample.formats or columns[name].date_format in sample.formats
        if pattern:
            columns[name] = replace(columns[name], date_format=pattern)
        elif not fits and sample.formats[0] not in (dates.ISO, dates.CLOCK):
            columns[name] = sample.column(source)
    decoder = Decoder(design.decoder.na + own.na, design.decoder.not_na + own.not_na, own.thousands)
    return replace(design, columns=columns, decoder=decoder)


def reading_notes(design: Design, source: Source) -> Iterator[Note]:
    """`design` is the model's own."""
    mark = design.decoder.thousands
    if mark in (".", ",") and source.reading.decimal_mark is None and source.name != POINT:
        yield warning(f"the model was fitted with --thousands '{mark}'. If this file groups digits too, repeat it.")


@dataclass(frozen=True)
class LevelSpelling:
    """Gives one column's levels the model's spelling, where only one of the model's levels can be meant."""

    booleans: Mapping[str, str]

    @classmethod
    def of(cls, known: set[str]) -> "LevelSpelling":
        spellings = {truth: [level for level in known if level.lower() == truth] for truth in ("true", "false")}
        return cls({truth: found[0] for truth, found in spellings.items() if len(found) == 1})

    def respelled(self, levels: Levels) -> Levels:
        if not self.booleans:
            return levels
        return Levels.of(levels.codes, [self.booleans.get(name.lower(), name) for name in levels.names])
