"""What the first pass shows about the data that a user should hear."""

import re
from collections.abc import Collection, Iterator, Sequence

from linfit.design.conditions import no_row_meets
from linfit.design.design import Design
from linfit.errors import DataError, Note, counted, listed, note, pasteable, quoted, suggestion, warning
from linfit.reading import arrays
from linfit.reading.column import NUMBER, level_meant
from linfit.reading.doubtful_levels import check_spellings
from linfit.reading.numbers import mostly_quantities
from linfit.reading.source import Source
from linfit.summary.first_pass import DataSummary

_MANY_NUMBERS = 10
_MANY_LEVELS = 200


def check(source: Source, design: Design, found: DataSummary, forced: Collection[str]) -> None:
    """Refuse data that cannot be fitted, or that was misjudged from its first rows."""
    if not (found.rows.kept or found.rows.held_out):
        raise no_row_meets("--where", source)
    if not found.rows.kept:
        raise DataError(f"--holdout leaves no row of {source.name} to fit. Hold out fewer.")
    if found.summaries is None:
        cause = f"values are missing in {_by_column(found)}" if found.missing else "every weight is 0"
        remedy = " Leave such a column out with --exclude." if set(found.missing) - set(design.targets) else ""
        raise DataError(f"{source.name} has no usable rows: {cause}.{remedy}")
    declared = source.declarations()
    for place, levels in found.levels.items():
        name = design.variables[place].column
        reference = design.references.get(name)
        if reference is not None and level_meant(reference, levels) is None:
            raise DataError(
                f"no used row has the level {quoted(reference)} of {quoted(name)}. "
                f"{suggestion(reference, sorted(levels))}"
            )
        chosen = name in forced or design.columns[name].as_is or (name in declared and declared[name].categorical)
        if design.columns[name].kind == "text" and not chosen:
            _check_is_text(source, name, levels)
        check_spellings(design.columns[name], arrays.from_texts(list(levels)))
    if design.by is not None:
        check_spellings(design.columns[design.by], arrays.from_texts(found.labels))


def remarks(source: Source, design: Design, found: DataSummary, absorbable: bool) -> Iterator[Note]:
    rows = found.rows
    if rows.missing:
        text = f"dropped {rows.missing:,} of {counted(rows.kept, 'row')} for missing values: {_by_column(found)}."
        yield (warning if 2 * rows.missing > rows.kept else note)(text)
    if rows.totals:
        labels = [next(iter(rule.cells.items())) for rule in source.watch.rules if rule.doubt is None]
        flag = pasteable("--as-is", ",".join(dict(labels)))
        texts = listed(dict.fromkeys(quoted(text, 40) for _, own in labels for text in own), 4)
        yield note(f"left out {counted(rows.totals, 'row')} of totals or averages ({texts}). {flag} keeps such rows.")
    if rows.zero_weight:
        kinds = " or ".join(["weight"] * bool(design.weights) + ["frequency"] * bool(design.frequency))
        yield note(f"{counted(rows.zero_weight, 'row')} of {kinds} 0 left out.")
    declared = source.declarations()
    factors = {design.variables[place].column: levels for place, levels in found.levels.items()}
    for name, levels in factors.items():
        if name in declared and name not in design.references:
            yield from _order_remarks(name, declared[name].levels, levels)
        if (
            design.columns[name].kind == "text"
            and mostly_quantities(levels)
            and all(re.search(r"\d", each) for each in levels)
        ):
            example = quoted(max(sorted(levels), key=len), 40)
            flag = pasteable("--loose-numbers", name)
            yield note(f"read {quoted(name)} as levels. To use {example} as a number, pass {flag}.")
    for place, levels in found.levels.items():
        if absorbable and len(levels) > _MANY_LEVELS and (place,) in design.effects:
            name = design.variables[place].column
            yield note(
                f"{quoted(name)} has {len(levels):,} levels. If their own effects are of no interest, "
                f"{pasteable('--absorb', name)} fits them faster and leaves them out of the table."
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


def _by_column(found: DataSummary) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in found.missing.most_common())
