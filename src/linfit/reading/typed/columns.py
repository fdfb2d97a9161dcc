"""Turn Arrow columns of any type into the numbers and texts of a table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.reading import arrays
from linfit.reading.arrays import Array
from linfit.reading.spelling import numbers_among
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
        return Declaration(_is_numeric(kind.value_type), categorical=True)
    return Declaration(_is_numeric(kind) or pa.types.is_duration(kind), single=kind == pa.float32())


def as_table(key: Key, columns: Mapping[str, Array], request: Request, decimal: str) -> Table:
    """`decimal` is the mark in numbers that are stored as text."""
    count = len(next(iter(columns.values())))
    plain = {name: _decoded(array) for name, array in columns.items()}
    loaded = {name: _load(plain[name], kind, request.markers, decimal) for name, kind in request.columns.items()}
    cells = [as_text(plain[name]) for name in request.copy or ()]
    return Table(key, loaded, np.arange(count), count, decimal, cells=cells)


def as_text(array: Array) -> Array:
    """Values as pandas would write them to a CSV file; null is blank."""
    if pa.types.is_boolean(array.type):
        array = pc.if_else(array, arrays.scalar("True"), arrays.scalar("False"))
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


def _decoded(array: Array) -> Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _load(array: Array, kind: str, markers: Sequence[str], decimal: str) -> Array:
    if pa.types.is_duration(array.type):
        ticks = arrays.floats(array.cast(pa.int64()).cast(pa.float64(), safe=False))
        array = arrays.from_numbers(ticks / _TICKS_PER_DAY[array.type.unit])
    if kind == "level" or not _is_numeric(array.type):
        return as_text(array)
    if kind == "text" or pa.types.is_decimal(array.type):
        return pc.replace_substring(as_text(array), ".", decimal)
    values = array.cast(pa.float64(), safe=False)
    if array.type in _NARROW_FLOATS and (codes := numbers_among(markers)):
        with np.errstate(over="ignore"):
            rounded = np.array(codes).astype(_NARROW_FLOATS[array.type])  # as the column itself stores them
        found = arrays.floats(values)
        return arrays.from_numbers(np.where(np.isin(found, rounded), np.nan, found))
    return values
