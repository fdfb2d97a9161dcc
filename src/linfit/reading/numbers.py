"""Read numbers as people write them: with groups of digits, a currency, brackets, a percent sign or a flag."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from linfit.numerics.linalg import Floats
from linfit.reading import arrays
from linfit.reading.arrays import Array
from linfit.reading.column import CURRENCIES, NUMBER, PERCENT, SPACES, Column

_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_LOOSE = re.compile(
    rf"(?P<before>\D*?)(?P<number>(?:\d+(?:[.,]\d+|['’{SPACES}]\d{{3}}(?!\d))*|(?<![^\W\d])[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"(?P<after>(?:\D|(?<=m)[23]\b)*)"  # m2 and m3 are units
)
_MINUS = re.compile(rf"(?<!\w)[-−–](?=\s*(?:[A-Z]{{0,2}}[{CURRENCIES}]\s*)?$)")
_QUANTITY = re.compile(rf"(?:[<>~≈≤≥] ?|[A-Z]{{3}} )?[-+−]?\d[\d.,{SPACES}]*(?:\D{{0,12}}|m[23])")


class LooseNumber(NamedTuple):
    """The one number in a cell, and the text around it."""

    number: str
    ignored: str


def loose_number(text: str) -> LooseNumber | None:
    """None if the cell holds no number, or several, or one whose sign is in doubt."""
    found = _LOOSE.fullmatch(text)
    if found is None or found["after"].strip() in ("-", "−"):
        return None
    before, signs = _MINUS.subn("", found["before"])
    after = found["after"]
    if re.fullmatch(rf"[\s{CURRENCIES}]*\([\s{CURRENCIES}]*", before) and re.match(rf"[\s%{CURRENCIES}]*\)", after):
        before = before.replace("(", "")
        after = after.replace(")", "", 1)
        signs = 1
    return LooseNumber(("-" if signs else "") + found["number"], f"{before.strip()} {after.strip()}".strip())


def mostly_quantities(texts: Collection[str]) -> bool:
    """Whether distinct texts look like numbers with units or flags, as 12 kg and 4.96 p do."""
    quantities = [text for text in texts if _QUANTITY.fullmatch(text)]
    return len(quantities) > 2 and 4 * len(quantities) >= 3 * len(texts) and not all(map(NUMBER.fullmatch, quantities))


def loosened(texts: Array, markers: Collection[str]) -> Array:
    """Each cell's number alone. A marker of missing values may carry a flag too, and then becomes blank."""

    def bare(text: str) -> str:
        if found := loose_number(text):
            return found.number
        return "" if text.partition(" ")[0] in markers and not re.search(r"\d", text) else text

    return _each_distinct(bare, texts)


def parse(texts: Array, column: Column, decimal: str, group: str | None) -> Floats:
    """NaN where a text is null or no number. `decimal` and `group` are the marks that this column uses."""
    if column.unit:
        texts = _without_unit(texts, column.unit)
    if column.brackets:
        texts = pc.replace_substring_regex(texts, r"^\(\s*([\d.,].*?)\s*\)$", r"-\1")
    if group:
        texts = _without_groups(texts, group, decimal)
    texts = with_decimal_points(texts, decimal)
    if column.unit == PERCENT:  # dividing by 100 would round twice
        texts = pc.binary_join_element_wise(texts, arrays.scalar("-2"), arrays.scalar("e"))
    with suppress(pa.ArrowInvalid):
        return arrays.floats(texts.cast(pa.float64()))
    texts = pc.replace_substring(texts, "−", "-")
    return arrays.floats(arrays.only(texts, pc.match_substring_regex(texts, _PLAIN)).cast(pa.float64()))


def with_decimal_points(texts: Array, decimal: str) -> Array:
    """Where the comma is the decimal mark, a text with a point is no number."""
    return texts if decimal == "." else pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")


def _without_unit(texts: Array, unit: str) -> Array:
    """An amount may lack its currency, but a percentage must have its sign."""
    sign = f"[{SPACES}]*{re.escape(unit)}[{SPACES}]*"
    if unit == PERCENT:
        texts = arrays.only(texts, pc.match_substring(texts, unit))
    else:
        texts = pc.replace_substring_regex(texts, f"^({sign}-|-{sign})$", "0")  # as accountants write zero
    return pc.replace_substring_regex(texts, rf"^([-+−(]?){sign}|{sign}(\)?)$", r"\1\2")


def _without_groups(texts: Array, group: str, decimal: str) -> Array:
    """Only where the groups are well formed: of three digits, or in India's way of two."""
    mark = f"[{SPACES}]" if group.isspace() else rf"\x{{{ord(group):x}}}"
    shape = rf"^[-+−]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}(\{decimal}\d*)?$"
    bare = pc.replace_substring_regex(texts, mark, "") if group.isspace() else pc.replace_substring(texts, group, "")
    return pc.if_else(pc.match_substring_regex(texts, shape), bare, texts)


def _each_distinct(change: Callable[[str], str], texts: Array) -> Array:
    encoded = texts.dictionary_encode()
    return arrays.from_texts([change(text) for text in encoded.dictionary.to_pylist()]).take(encoded.indices)
