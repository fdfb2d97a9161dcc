"""Write delimited text by columns, in Arrow. Text that a spreadsheet would run gets a leading apostrophe."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from linfit.reading import arrays
from linfit.reading.column import CURRENCIES

_FORMULA_START = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = rf"^ *(-+|[-+][{CURRENCIES}]? ?((\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?|[iI]nf) ?[%{CURRENCIES}]?)\s*$"
_BATCH = 4096  # rows


@dataclass(frozen=True)
class Columns:
    """Many rows at once."""

    columns: Sequence[Sequence[Any]]


def as_csv(rows: Iterable[Sequence[Any] | Columns], digits: int | None = None) -> Iterator[bytes]:
    """The rows are of one length."""
    for batch in _batches(rows):
        yield lines([_cells(column, digits) for column in batch.columns], ",")


def _batches(rows: Any) -> Iterator[Columns]:
    for whole, run in groupby(rows, lambda row: isinstance(row, Columns)):
        while batch := list(islice(run, 1 if whole else _BATCH)):
            yield batch[0] if whole else Columns(list(zip(*batch, strict=True)))


def _cells(values: Any, digits: int | None) -> arrays.Array:
    kinds = {float} if isinstance(values, np.ndarray) else set(map(type, values))
    if kinds == {float} and not digits:
        return arrays.shortest_texts(np.asarray(values), "")
    if len(kinds) > 1 or kinds & {float, np.float64}:
        return quoted(arrays.from_texts([_written(value, digits) for value in values]), ",", escape=True)
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    distinct = quoted(arrays.from_texts([_written(value, digits) for value in places]), ",", escape=True)
    return distinct.take(arrays.from_numbers(np.fromiter(map(places.__getitem__, values), int, len(values))))


def _written(value: object, digits: int | None) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if not math.isfinite(value):
        return ""
    return f"{value:.{digits}g}" if digits else repr(float(value))


def quoted(cells: arrays.Array, delimiter: str, escape: bool) -> arrays.Array:
    def wrapped(before: str, texts: arrays.Array, after: str) -> arrays.Array:
        return pc.binary_join_element_wise(arrays.scalar(before), texts, arrays.scalar(after), arrays.scalar(""))

    if escape and (starts := pc.match_substring_regex(cells, _FORMULA_START)).true_count:
        risky = pc.and_not(starts, pc.match_substring_regex(cells, _SIGNED_NUMBER))
        cells = pc.if_else(risky, wrapped("'", cells, ""), cells)
    text = arrays.content(cells)
    if not any(mark in text for mark in (delimiter.encode(), b'"', b"\n", b"\r")):
        return cells
    special = pc.match_substring_regex(cells, f'[{delimiter}"\r\n]')
    return pc.if_else(special, wrapped('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def lines(columns: list[Any], delimiter: str) -> bytes:
    """A lone empty cell is written as "", since readers skip blank lines."""
    empty = '""' if len(columns) == 1 else ""
    options = {"null_handling": "replace", "null_replacement": empty}
    if empty:
        columns = [pc.if_else(pc.equal(columns[0], arrays.scalar("")), arrays.scalar(empty), columns[0])]
    last = pc.binary_join_element_wise(columns[-1], arrays.scalar("\n"), arrays.scalar(""), **options)
    return arrays.content(pc.binary_join_element_wise(*columns[:-1], last, arrays.scalar(delimiter), **options))
