"""What the first pass shows about the data that a user should hear."""

import math
import re
from collections.abc import Iterator

from linfit.design.design import Design
from linfit.errors import Caution, DataError, counted, listed, quoted, suggestion
from linfit.reading.source import Source
from linfit.reading.spelling import NUMBER, folded
from linfit.summary.first_pass import DataSummary

_LEAST_TOTALLED = 4
_ROUNDED_TOTAL = 2e-3
_MANY_NUMBERS = 10
_QUANTITY = re.compile(r"[-+]?[\d.,]+ [^\d ]{1,8}|[A-Z]{3} [\d.,]+")


def check(source: Source, design: Design, census: DataSummary, forced: set[str]) -> None:
    """Refuse data that cannot be fitted, or that was misjudged from its first rows."""
    if census.pool is None:
        cause = f"values are missing in {_by_column(census)}" if census.missing else "every weight is 0"
        remedy = " Leave such a column out with --exclude." if set(census.missing) - set(design.targets) else ""
        raise DataError(f"{source.name} has no usable rows: {cause}.{remedy}{_not_na(census)}")
    for place, levels in census.levels.items():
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


def remarks(source: Source, design: Design, census: DataSummary) -> Iterator[str]:
    if census.incomplete:
        note = (
            f"dropped {census.incomplete:,} of {counted(census.read, 'row')} for missing values: {_by_column(census)}."
        )
        yield (Caution if 2 * census.incomplete > census.read else str)(note + _not_na(census))
    if weightless := sum(each.read - each.used - each.missing for each in census.tallies.values()):
        yield f"{counted(weightless, 'row')} of weight 0 left out."
    labelled = {design.variables[place].column: levels for place, levels in census.levels.items()}
    for name, levels in (labelled | ({design.by: set(census.tallies)} if design.by else {})).items():
        if len(levels) > 2 and name != design.by and all(map(_QUANTITY.fullmatch, levels)):
            yield f"read {quoted(name)} as levels. To use {quoted(min(levels))} as a number, remove its unit."
        if alike := _alike(levels):
            yield Caution(f"{quoted(name)} has levels that look alike but count apart: {'; '.join(alike[:5])}.")
    used = sum(each.used for each in census.tallies.values())
    if census.last is not None and used > _LEAST_TOTALLED:
        place, value = census.last
        if value and math.isclose(2 * value, census.total, rel_tol=_ROUNDED_TOTAL):
            yield Caution(f"{source.where(place)} may be a row of totals: its target is the sum of all the others.")


def _by_column(census: DataSummary) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in census.missing.most_common())


def _not_na(census: DataSummary) -> str:
    if not census.marked:
        return ""
    return f" If NA is a real level of {listed(map(quoted, census.marked))}, pass --not-na NA."


def _alike(levels: set[str]) -> list[str]:
    """Levels that differ only in case, spacing or punctuation. Signs, as in A+ and A-, tell levels apart."""
    families: dict[object, list[str]] = {}
    for level in sorted(levels):
        stem = re.sub(r"[\s.,;:'’\"_!?()/\0\xad\u200b-\u200f\ufeff]|(?<=\w)-(?=\w)", "", folded(level))
        key = float(level) if NUMBER.fullmatch(level) and level.isascii() and "," not in level else stem or level
        families.setdefault(key, []).append(level)
    return [listed(map(quoted, family)) for family in families.values() if len(family) > 1]
