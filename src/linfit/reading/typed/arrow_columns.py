"""Turn Arrow columns of any type into the numbers and texts of a table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.reading import arrays
from linfit.reading.arrays import Array
from linfit.reading.column import numbers_among
from linfit.reading.table import Declaration, Key, Request, Table

_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_NARROW_FLOATS = {pa.float16(): np.float16, pa.float32(): np.float32}


def chunk_rows(request: Request, width: int) -> int:
    return max(request.size // (8 * width), 1)


def needed(request: Request, names: Sequence[str]) -> list[str]:
    """The columns to load. At least one is, so that the rows can be counted."""
    return list(request.copy or request.columns or names[:1])


def declaration(kind: Any) -> Declaration:
    """What an Arrow type says of a column."""
    if pa.types.is_dictionary(kind):
        return replace(declaration(kind.value_type), categorical=True, ordered=kind.ordered)
    worded = kind in (pa.string(), pa.large_string(), pa.string_view())
    return Declaration(_is_numeric(kind) or pa.types.is_duration(kind), worded=worded)


def with_levels(declared: Declaration, array: Array) -> Declaration:
    """Of a dictionary. One that does not list its levels as they first appear was put in order by someone, as in R."""
    appearing = array.indices.drop_null().unique().to_pylist()
    levels = tuple(as_text(decoded(array.dictionary)).to_pylist())
    return replace(declared, levels=levels, ordered=declared.ordered or appearing != sorted(appearing))


def as_table(key: Key, columns: Mapping[str, Array], request: Request, decimal: str) -> Table:
    """`decimal` is the mark in numbers that are stored as text."""
    count = len(next(iter(columns.values())))
    plain = {name: decoded(array) for name, array in columns.items()}
    loaded = {name: _load(plain[name], name, request, decimal) for name in request.columns}
    cells = [plain[name] for name in request.copy or ()]
    return Table(key, loaded, np.arange(count), count, decimal, cells=cells)


def as_text(array: Array) -> Array:
    """Values as pandas would write them to a CSV file; null is blank."""
    if pa.types.is_boolean(array.type):
        array = pc.if_else(array, arrays.scalar("True"), arrays.scalar("False"))
    if array.type == pa.float16():  # Arrow would write all the digits of a wider number
        array = arrays.from_numbers(
            arrays.floats(array.cast(pa.float64())).astype(np.float16).astype(str).astype(float)
        )
    try:
        text = array.cast(pa.string())
    except pa.ArrowException:  # lists, structures and bytes
        return arrays.from_texts(["" if each is None else str(each) for each in array.to_pylist()])
    if pa.types.is_timestamp(array.type):
        text = pc.replace_substring_regex(text, r"( 00:00:00)(\.0+)?$|\.0+$", "")
    if pa.types.is_floating(array.type):
        text = pc.replace_substring_regex(text, "^nan$", "")
    return pc.coalesce(text, arrays.scalar("")) if text.null_count else text


def period_frequency(field: Any) -> str | None:
    """Of a column of pandas periods. Arrow gives it a type of its own only once pandas has registered one."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def period_starts(array: Array, frequency: str) -> Array:
    """Periods are stored as counts of months, quarters and so on. Their first moments count in days like any date."""
    import pandas as pd

    storage: Any = getattr(array, "storage", array)
    counts = storage.fill_null(pd.NaT.value).to_numpy()
    return pa.array(pd.PeriodIndex.from_ordinals(counts, freq=frequency).to_timestamp())


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def decoded(array: Array) -> Array:
    if not pa.types.is_dictionary(array.type):
        return array.cast(pa.string()) if array.type == pa.string_view() else array
    return decoded(array.dictionary).take(array.indices)


def _load(array: Array, name: str, request: Request, decimal: str) -> Array:
    kind = request.columns[name]
    if pa.types.is_duration(array.type):
        ticks = arrays.floats(array.cast(pa.int64()).cast(pa.float64(), safe=False))
        array = arrays.from_numbers(ticks / _TICKS_PER_DAY[array.type.unit])
    if kind == "level" or not _is_numeric(array.type):
        return as_text(array)
    narrow = _NARROW_FLOATS.get(array.type)
    if narrow and (codes := numbers_among(request.na.get(name, ()))):
        with np.errstate(over="ignore"):
            rounded = np.array(codes).astype(narrow)  # as the column itself stores them
        kept = ~np.isin(arrays.floats(array.cast(pa.float64())), rounded)
        array = arrays.only(array, arrays.from_numbers(kept).cast(pa.bool_()))
    if kind == "text" or pa.types.is_decimal(array.type) or (narrow and name in request.compared):
        return pc.replace_substring(as_text(array), ".", decimal)
    return array.cast(pa.float64(), safe=False)
