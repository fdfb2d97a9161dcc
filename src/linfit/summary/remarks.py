"""What the first pass shows about the data that a user should hear."""

import re
from collections.abc import Collection, Iterator, Sequence

import pyarrow.compute as pc

from linfit.design.conditions import no_row_meets
from linfit.design.design import Design
from linfit.errors import DataError, counted, listed, pasteable, quoted, suggestion
from linfit.notes import Note, note, warning
from linfit.reading.numbers import mostly_quantities
from linfit.reading.source import Source
from linfit.reading.spelling import NUMBER, folded
from linfit.summary.first_pass import DataSummary
from linfit.summary.level_index import LevelIndex

_MANY_NUMBERS = 10
_MANY_LEVELS = 200
_MARKERS = (".", "..", "...", "-", "--", "–", "?", ":", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N")
_CODES = ("-99", "-999", "-9999")


def check(source: Source, design: Design, found: DataSummary, forced: Collection[str]) -> None:
    """Refuse data that cannot be fitted, or that was misjudged from its first rows."""
    if not (found.rows.kept or found.rows.held_out):
        raise no_row_meets("--where", source)
    if not found.rows.kept:
        raise DataError(f"--holdout leaves no row of {source.name} to fit. Hold out fewer.")
    if found.summaries is None:
        cause = f"values are missing in {_by_column(found)}" if found.missing else "every weight is 0"
        remedy = " Leave such a column out with --exclude." if set(found.missing) - set(design.targets) else ""
        doubts = "".join(f" {each.text}" for each in source.notes[-2:] if each.is_warning)
        raise DataError(f"{source.name} has no usable rows: {cause}.{remedy}{_not_na(found)}{doubts}")
    declared = source.declarations()
    for place, levels in found.levels.items():
        name = design.variables[place].column
        reference = design.references.get(name)
        if reference is not None and reference not in levels:
            raise DataError(
                f"no used row has the level {quoted(reference)} of {quoted(name)}. "
                f"{suggestion(reference, sorted(levels))}"
            )
        chosen = name in forced or (name in declared and declared[name].categorical)
        if design.columns[name].kind == "text" and not chosen:
            _check_is_text(source, name, levels)


def remarks(source: Source, design: Design, found: DataSummary) -> Iterator[Note]:
    rows = found.rows
    if rows.missing:
        text = f"dropped {rows.missing:,} of {counted(rows.kept, 'row')} for missing values: {_by_column(found)}."
        yield (warning if 2 * rows.missing > rows.kept else note)(text + _not_na(found))
    if rows.zero_weight:
        yield note(f"{counted(rows.zero_weight, 'row')} of weight 0 left out.")
    declared = source.declarations()
    factors = {design.variables[place].column: levels for place, levels in found.levels.items()}
    for name, levels in factors.items():
        if name in declared and name not in design.references:
            yield from _order_remarks(name, declared[name].levels, levels)
        if design.columns[name].kind == "text" and mostly_quantities(levels):
            example = quoted(max(levels, key=len), 40)
            flag = pasteable("--loose-numbers", name)
            yield note(f"read {quoted(name)} as levels. To use {example} as a number, pass {flag}.")
    for place, levels in found.levels.items():
        if len(levels) > _MANY_LEVELS and (place,) in design.effects:
            name = design.variables[place].column
            yield note(
                f"{quoted(name)} has {len(levels):,} levels. If their own effects are of no interest, "
                f"{pasteable('--absorb', name)} fits them faster and leaves them out of the table."
            )
    for name, levels in (factors | ({design.by: set(found.labels)} if design.by else {})).items():
        yield from _spelling_remarks(name, levels)
    yield from found.screen.notes(source, design)


def identifier_remarks(columns: Sequence[str], index: LevelIndex) -> Iterator[Note]:
    """Of levels that are never shown. pandas writes 3 as 3.0 in a file where some other value is missing."""
    for name, levels in zip(columns, index.name_arrays, strict=True):
        stems = pc.utf8_slice_codeunits(levels.filter(pc.ends_with(levels, ".0")), 0, -2)
        if len(stems) and len(twice := levels.filter(pc.is_in(levels, stems)).unique()):
            example = twice[0].as_py()
            yield warning(
                f"{quoted(name)} has levels that look alike but count apart: {quoted(example)}, "
                f"{quoted(example + '.0')}, in {counted(len(twice), 'such pair')}. Write each one way."
            )


def _check_is_text(source: Source, name: str, levels: set[str]) -> None:
    words = sorted(level for level in levels if not NUMBER.fullmatch(level))
    if len(levels) - len(words) <= max(len(words), _MANY_NUMBERS):
        return
    remedies = [f"{pasteable('--categorical', name)} or {pasteable('--exclude', name)} if it holds codes"]
    if mostly_quantities(levels) and all(re.search(r"\d", word) for word in words):
        remedies.insert(0, f"{pasteable('--loose-numbers', name)} to take the number in each cell")
    elif words and len(words[0]) < 30:
        remedies.insert(0, f"{pasteable('--na', words[0])} if that means missing")
    raise DataError(
        f"{source.name}: column {quoted(name)} starts with text, but most of its values are numbers. "
        f"Pass {', or '.join(remedies)}."
    )


def _order_remarks(name: str, declared: Sequence[str], levels: set[str]) -> Iterator[Note]:
    first = next((level for level in declared if level in levels), None)
    if first is not None and first != min(levels):
        yield note(
            f"the reference of {quoted(name)} is {quoted(min(levels))}, the first in code-point order. "
            f"For the first that its data declare, pass {pasteable('--reference', f'{name}={first}')}."
        )


def _spelling_remarks(name: str, levels: set[str]) -> Iterator[Note]:
    for marker in (*_MARKERS, *_CODES):
        if marker in levels and not (marker == "-" and "+" in levels):
            flag = pasteable("--na", marker)
            yield warning(f"{quoted(name)} has the level {quoted(marker)}. If it means missing, pass {flag}.")
    if alike := _alike(levels):
        yield warning(f"{quoted(name)} has levels that look alike but count apart: {'; '.join(alike[:5])}.")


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
    return [listed((quoted(level, 40) for level in family), 4) for family in families.values() if len(family) > 1]
