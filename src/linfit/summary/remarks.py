"""What the first pass shows about the data that a user should hear."""

import re
from collections.abc import Collection, Iterator

from linfit.design.design import Design
from linfit.errors import DataError, counted, listed, quoted, suggestion
from linfit.notes import Note, note, warning
from linfit.reading.source import Source
from linfit.reading.spelling import NUMBER, folded
from linfit.summary.first_pass import DataSummary

_MANY_NUMBERS = 10
_QUANTITY = re.compile(r"[-+]?[\d.,]+ [^\d ]{1,8}|[A-Z]{3} [\d.,]+")


def check(source: Source, design: Design, found: DataSummary, forced: Collection[str]) -> None:
    """Refuse data that cannot be fitted, or that was misjudged from its first rows."""
    if not found.rows.kept:
        raise DataError(f"--holdout leaves no row of {source.name} to fit. Hold out fewer.")
    if found.summaries is None:
        cause = f"values are missing in {_by_column(found)}" if found.missing else "every weight is 0"
        remedy = " Leave such a column out with --exclude." if set(found.missing) - set(design.targets) else ""
        raise DataError(f"{source.name} has no usable rows: {cause}.{remedy}{_not_na(found)}")
    for place, levels in found.levels.items():
        name = design.variables[place].column
        reference = design.references.get(name)
        if reference is not None and reference not in levels:
            raise DataError(
                f"no used row has the level {quoted(reference)} of {quoted(name)}. "
                f"{suggestion(reference, sorted(levels))}"
            )
        words = sorted(level for level in levels if not NUMBER.fullmatch(level))
        numbers = len(levels) - len(words)
        if design.columns[name].kind == "text" and name not in forced and numbers > max(len(words), _MANY_NUMBERS):
            raise DataError(
                f"{source.name}: column {quoted(name)} starts with text, but most of its values are numbers. Pass "
                f"--na {quoted(words[0] if words else '')} if that means missing, or --categorical {quoted(name)}."
            )


def remarks(source: Source, design: Design, found: DataSummary) -> Iterator[Note]:
    rows = found.rows
    if rows.missing:
        text = f"dropped {rows.missing:,} of {counted(rows.kept, 'row')} for missing values: {_by_column(found)}."
        yield (warning if 2 * rows.missing > rows.kept else note)(text + _not_na(found))
    if rows.zero_weight:
        yield note(f"{counted(rows.zero_weight, 'row')} of weight 0 left out.")
    labelled = {design.variables[place].column: levels for place, levels in found.levels.items()}
    for name, levels in (labelled | ({design.by: set(found.labels)} if design.by else {})).items():
        if len(levels) > 2 and name != design.by and all(map(_QUANTITY.fullmatch, levels)):
            yield note(f"read {quoted(name)} as levels. To use {quoted(min(levels))} as a number, remove its unit.")
        if alike := _alike(levels):
            yield warning(f"{quoted(name)} has levels that look alike but count apart: {'; '.join(alike[:5])}.")
    yield from found.screen.notes(source, design)


def _by_column(found: DataSummary) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in found.missing.most_common())


def _not_na(found: DataSummary) -> str:
    if not found.marked:
        return ""
    return f" If NA is a real level of {listed(map(quoted, found.marked))}, pass --not-na NA."


def _alike(levels: set[str]) -> list[str]:
    """Levels that differ only in case, spacing or punctuation. Signs, as in A+ and A-, tell levels apart."""
    families: dict[object, list[str]] = {}
    for level in sorted(levels):
        stem = re.sub(r"[\s.,;:'’\"_!?()/\0\xad\u200b-\u200f\ufeff]|(?<=\w)-(?=\w)", "", folded(level))
        key = float(level) if NUMBER.fullmatch(level) and level.isascii() and "," not in level else stem or level
        families.setdefault(key, []).append(level)
    return [listed(map(quoted, family)) for family in families.values() if len(family) > 1]
