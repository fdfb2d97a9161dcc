"""Inputs whose columns already have types: Parquet files and DataFrames."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.notes import Note
from linfit.reading import arrays
from linfit.reading.spelling import column_names
from linfit.reading.streams import Origin, failing
from linfit.reading.table import Piece, Request, Span, Table

_GROUP_STRIDE = 1 << 24  # chunk numbers set aside for each row group


class ParquetPart:
    unit, first_line = "row", 1

    def __init__(self, origin: Origin, decimal: str) -> None:
        self._decimal = decimal
        self.name, self._bytes, self.notes = origin.name, origin, list[Note]()
        self.origin: Origin | None = origin
        with failing(self.name), self._open() as file:
            self.titles, self._groups = file.schema_arrow.names, file.num_row_groups
        self.columns = column_names(self.titles)

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        wanted = list(request.copy or request.columns or names[:1])
        stored = dict(zip(names, self.titles, strict=True))
        fields, rows = [stored[name] for name in wanted], _rows(request, len(names))
        with failing(self.name), self._open() as file:
            for group in range(self._groups) if span is None else [span.begin]:
                for index, batch in enumerate(file.iter_batches(rows, [group], fields, use_threads=False)):
                    key = (number, group * _GROUP_STRIDE + index)
                    columns = {name: batch.column(stored[name]) for name in wanted}
                    load = partial(_table, key, columns, request, self._decimal)
                    yield Piece(key, group, group + 1, (group + 1) / self._groups, load)

    def spans(self, size: int) -> list[Span]:
        return [Span(group, group + 1) for group in range(self._groups)]

    def _open(self) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(self._bytes.seekable(), buffer_size=1 << 18, pre_buffer=False)


class FramePart:
    """A pandas DataFrame, whose index is not data."""

    name, unit, first_line = "the DataFrame", "row", 1

    def __init__(self, frame: Any, decimal: str) -> None:
        self._decimal = decimal
        self._frame, self.notes = frame, list[Note]()
        self.origin: Origin | None = None
        self.titles = [str(name) for name in frame.columns]
        self.columns = column_names(self.titles)

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        wanted, places = request.copy or request.columns or names[:1], {n: i for i, n in enumerate(names)}
        rows, count = _rows(request, len(names)), len(self._frame)
        for index, first in enumerate(range(0, count, rows)):
            chunk = self._frame.iloc[first : first + rows]
            columns = {name: _from_pandas(chunk.iloc[:, places[name]]) for name in wanted}
            load = partial(_table, (number, index), columns, request, self._decimal)
            yield Piece((number, index), first, first + rows, min((first + rows) / count, 1), load)

    def spans(self, size: int) -> list[Span]:
        return []


def as_text(array: arrays.Array) -> arrays.Array:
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


def _rows(request: Request, width: int) -> int:
    return max(request.size // (8 * width), 1)


def _from_pandas(series: Any) -> arrays.Array:
    if getattr(getattr(series.dtype, "categories", series).dtype, "name", "") == "interval":
        series = series.astype(object)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # intervals, or objects of mixed types
        array = pa.array(series.astype(str).where(series.notna(), ""))
    return arrays.whole(array) if isinstance(array, pa.ChunkedArray) else array


def _table(key: tuple[int, int], columns: dict[str, arrays.Array], request: Request, decimal: str) -> Table:
    count = len(next(iter(columns.values())))
    plain = {n: a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for n, a in columns.items()}
    table = Table(
        key, {}, np.arange(count), count, decimal, cells=[as_text(plain[name]) for name in request.copy or ()]
    )
    for name, kind in request.columns.items():
        array = plain[name]
        numeric = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
        if pa.types.is_duration(array.type):
            day = 86_400 * 1000 ** ("s", "ms", "us", "ns").index(array.type.unit)
            array = arrays.from_numbers(arrays.floats(array.cast(pa.int64()).cast(pa.float64(), safe=False)) / day)
        if kind == "number" and (numeric or array.type == pa.float64()):
            table.columns[name] = array.cast(pa.float64(), safe=False)
        else:
            table.columns[name] = as_text(array)
    return table
