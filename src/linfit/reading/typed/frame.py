"""A pandas DataFrame as an input."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from linfit.errors import Note
from linfit.options.reading import Reading
from linfit.reading import arrays
from linfit.reading.decimals import Decimals
from linfit.reading.streams import Origin, failing
from linfit.reading.table import Declaration, Piece, Request, Span
from linfit.reading.typed.arrow_columns import as_table, as_text, chunk_rows, declaration, needed

_TYPED_ROWS = 100  # enough to show what a column of Python objects holds


class FramePart:
    """A DataFrame, whose index is not data. If `indexed`, its first column is an index too."""

    unit = "row"
    first_line = 1

    def __init__(self, name: str, frame: Any, reading: Reading, indexed: bool = False) -> None:
        self.name = name
        self.titles = [str(title) for title in frame.columns]
        self.notes: list[Note] = []
        self.origin: Origin | None = None
        self._frame = frame
        self._indexed = indexed
        self.decimals = Decimals(reading.decimal_mark or ".", shown=False)

    def declarations(self) -> dict[int, Declaration]:
        declared = {place: self._declaration(place, kind) for place, kind in enumerate(self._frame.dtypes)}
        if self._indexed:
            declared[0] = replace(declared[0], index=True)
        return declared

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        places = {name: place for place, name in enumerate(names)}
        rows = chunk_rows(request, len(names))
        count = len(self._frame)
        for index, first in enumerate(range(0, count, rows)):
            chunk = self._frame.iloc[first : first + rows]
            columns = {name: _from_pandas(chunk.iloc[:, places[name]]) for name in needed(request, names)}
            load = partial(as_table, (number, index), columns, request, self.decimals.mark)
            yield Piece((number, index), first, first + rows, min((first + rows) / count, 1), load)

    def spans(self, size: int) -> list[Span]:
        return []

    def _declaration(self, place: int, kind: Any) -> Declaration:
        if isinstance(kind, pd.CategoricalDtype):
            levels = _from_pandas(pd.Series(kind.categories))
            names = tuple(as_text(levels).to_pylist())
            return replace(declaration(levels.type), categorical=True, levels=names, ordered=True)
        if pd.api.types.is_object_dtype(kind):
            return declaration(_from_pandas(self._frame.iloc[:_TYPED_ROWS, place]).type)
        return Declaration(numeric=kind.kind in "iufm", worded=kind.kind in "OU")


def open_old_feather(origin: Origin, reading: Reading) -> FramePart:
    with failing(origin.name), origin.seekable() as stream, warnings.catch_warnings(action="ignore"):
        return FramePart(origin.name, pd.read_feather(stream), reading)


def _from_pandas(series: Any) -> arrays.Array:
    kind = series.dtype.categories.dtype if isinstance(series.dtype, pd.CategoricalDtype) else series.dtype
    if isinstance(kind, pd.IntervalDtype):
        return _spelled(series)
    if isinstance(kind, pd.PeriodDtype):
        series = series.astype(kind).dt.to_timestamp()
    elif isinstance(kind, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed types
        return _spelled(series)
    if pd.api.types.is_object_dtype(kind) and (pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)):
        return _spelled(series)  # Arrow gives all the type of the first, and so would cut times off their dates
    return arrays.whole(array) if isinstance(array, pa.ChunkedArray) else array


def _spelled(series: Any) -> arrays.Array:
    values = series.astype(object)
    return arrays.from_texts([str(value) for value in values.where(values.notna(), "")])
