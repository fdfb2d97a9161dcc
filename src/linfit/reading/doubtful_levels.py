"""Refuse levels that may not be levels of their own: markers of missing values, and other levels' spellings."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Set

import numpy as np
import pyarrow.compute as pc

from linfit import limits
from linfit.errors import DataError, Note, listed, note, pasteable, quoted
from linfit.numerics.linalg import Integers
from linfit.reading import arrays
from linfit.reading.column import LEVEL_MARKERS, NUMBER, UNCALCULATED, Column, folded
from linfit.reading.table import RowFault
from linfit.reading.values import Levels, uncalculated

_CODE = re.compile(r"[A-Z]{2,5}")
_CODE_LIKE_NA = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")
_ANSWERS = {"NO", "OK", "ON", "SI", "JA", "UP", "HI", "LO"}
# Case is meant in a genotype such as Aa or AaBb, and in an id that mixes digits with letters of both cases.
_CASE_IS_MEANT = re.compile(r"(?i:(?:([a-z])\1)+)|(?=.*\d)(?=.*[a-z].*[A-Z])\w+")
_PUNCTUATION = re.compile(
    r"(?<!\d)[\s.,;:'’\"_!?()/]|[\s.,;:'’\"_!?()/](?!\d)|(?<=[^\W\d])-(?=[^\W\d])|[\0\xad\u200b-\u200f\ufeff]"
)
_SHORT = 4  # letters, up to which an accent tells names apart
_CONTINENT = re.compile("(?i)eu|europe|asia")
_NEAR = 0.8  # the likeness from which one text is taken for a misspelling of another


def suspected_markers(column: Column, examples: Collection[str], mentioned: Collection[str]) -> frozenset[str]:
    """The texts that could be either missing values or levels, in a column that also holds the `examples`."""
    if column.as_is:
        return frozenset([UNCALCULATED])
    markers = LEVEL_MARKERS - ({"-", "--"} if "+" in examples else set())
    if column.kind == "text" and _are_codes(set(examples) - markers):
        markers |= {"NA"}
    return markers.difference(column.na, column.not_na, mentioned)


def check_markers(name: str, levels: Levels, lines: Integers, rows: Integers, markers: Collection[str]) -> None:
    """Raise a fault at the first of these rows that holds one."""
    marked = arrays.truths(pc.is_in(levels.dictionary, arrays.from_texts(list(markers))))
    if marked.any() and (found := np.append(marked, False)[levels.codes[rows]]).any():
        row = rows[found.argmax()]
        text = levels.dictionary[int(levels.codes[row])].as_py()
        if text == UNCALCULATED:
            raise RowFault(lines[row], uncalculated(name))
        level = pasteable("--not-na", f"{name}={text}") if text == "NA" else pasteable("--as-is", name)
        raise RowFault(
            lines[row],
            f"column {quoted(name)} holds {quoted(text)}{' among other codes' * (text == 'NA')}. "
            f"Pass {pasteable('--na', f'{name}={text}')} if it means missing, or {level} if it is a level.",
        )


def check_spellings(column: Column, levels: arrays.Array) -> None:
    """Refuse levels that differ only in case, spacing, accents or punctuation, or are one number in two forms."""
    if column.as_is:
        return
    families: dict[object, list[str]] = {}
    for level in sorted(set((levels if len(levels) <= limits.LEVELS else _perhaps_alike(levels)).to_pylist())):
        families.setdefault(_stem(level), []).append(level)
    for family in families.values():
        if len(family) > 1 and not any(map(_CASE_IS_MEANT.fullmatch, family)):
            raise _two_spellings(column.name, family)


def check_mentions(file: str, column: Column, mentioned: Set[str], levels: Set[str]) -> list[Note]:
    """Refuse a condition that names a level in another spelling than some rows have. Note one that no row has."""
    levels = set(map(column.level, levels))
    notes = []
    for text in sorted(mentioned):
        others = [] if column.as_is else sorted(levels - mentioned)
        alike = [level for level in others if _stem(level) == _stem(text)]
        if text in levels:
            if alike and not any(map(_CASE_IS_MEANT.fullmatch, [text, *alike])):
                raise _two_spellings(column.name, [text, *alike])
        elif near := alike or _near(text, others):
            raise DataError(
                f"{file}: no row has the level {quoted(text)} of {quoted(column.name)}. "
                f"Did you mean {quoted(near[0])}? If not, pass {pasteable('--as-is', column.name)}."
            )
        elif text:
            notes.append(note(f"no row has the level {quoted(text)} of {quoted(column.name)}."))
    return notes


def _are_codes(levels: Set[str]) -> bool:
    """Whether NA would fit among them, as Namibia or North America does."""
    if any(map(_CONTINENT.fullmatch, levels)) and not any("americ" in level.lower() for level in levels):
        return True
    codes = [level for level in levels if _CODE.fullmatch(level)]
    return 2 * len(codes) > len(levels) and any(
        _CODE_LIKE_NA.fullmatch(code) and code not in _ANSWERS for code in codes
    )


def _stem(level: str) -> str:
    """Signs, as in A+ and A-, tell levels apart, and so do the zeros of codes such as 02 and 1.10."""
    if NUMBER.fullmatch(level):
        return re.sub(r"\.0+$", "", level)
    text = re.sub(" ?[-‐-―] ?", "-", folded(level))
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return _PUNCTUATION.sub("", plain if plain.isascii() and len(plain) > _SHORT else text) or level


def _perhaps_alike(levels: arrays.Array) -> arrays.Array:
    """Of very many levels, some that differ only in case, or in the .0 that pandas adds beside missing values."""
    stems = pc.utf8_slice_codeunits(levels.filter(pc.ends_with(levels, ".0")), 0, -2)
    if len(stems) and len(twice := levels.filter(pc.is_in(levels, stems))):
        return arrays.from_texts([twice[0].as_py(), f"{twice[0].as_py()}.0"])
    if levels.equals(lower := pc.utf8_lower(levels)) or levels.equals(pc.utf8_upper(levels)):
        return levels[:0]
    counts = pc.value_counts(pc.utf8_lower(levels.unique()))
    repeated = counts.field(0).filter(pc.greater(counts.field(1), arrays.from_numbers([1])[0]))
    return levels.filter(pc.is_in(lower, repeated[: limits.LEVELS]))


def _near(text: str, levels: Iterable[str]) -> list[str]:
    """Numbers in levels are never misspelt: site 12 is not site 13."""
    from difflib import get_close_matches

    digits = re.findall(r"[1-9]\d*", text)
    known = {folded(level): level for level in levels if re.findall(r"[1-9]\d*", level) == digits}
    longer = [each for each in known if text and each.startswith(folded(text))]
    jumbled = [each for each in known if len(each) > 3 and sorted(each) == sorted(folded(text))]
    return [known[each] for each in get_close_matches(folded(text), known, 1, _NEAR) or longer or jumbled]


def _two_spellings(name: str, levels: list[str]) -> DataError:
    in_case = len({level.casefold() for level in levels}) == 1
    join = f"Pass {pasteable('--ignore-case', name)}" if in_case else "Write them one way"
    return DataError(
        f"column {quoted(name)} holds {listed((quoted(level, 40) for level in levels), 4)}. "
        f"{join} if they are one level, or pass {pasteable('--as-is', name)} if not."
    )
