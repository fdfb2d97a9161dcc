"""Write rows in bulk: predictions and residuals. CSV is built by Arrow, on the reading threads."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.files import replacing
from linfit.frozen import frozen
from linfit.inference.residuals import RESIDUAL_COLUMNS
from linfit.numerics.linalg import Floats, Integers
from linfit.reading import arrays
from linfit.reading.table import Table
from linfit.report import document, tidy, typeset
from linfit.results.record import to_record


@frozen
class Sheet:
    """How to write one prediction's rows."""

    format: str
    inputs: Sequence[str]
    names: Sequence[str]
    digits: int | None
    escape: bool

    @property
    def header(self) -> bytes:
        names = [*self.inputs, *self.names]
        return _lines([_quoted(arrays.from_texts([name]), self.escape) for name in names])

    def render(self, table: Table, scores: Floats) -> Any:
        """Bytes of CSV, or else rows of values."""
        if self.format != "csv":
            return list(zip(*(column.to_pylist() for column in table.cells), *scores.T.tolist(), strict=True))
        copied = [_quoted(column, self.escape) for column in table.cells] if table.records is None else [table.records]
        return _lines(copied + [_numbers(column, self.digits) for column in scores.T])

    def write_part(self, folder: str, table: Table, scores: Floats) -> None:
        with replacing(os.path.join(folder, "part-{:05}-{:012}.csv".format(*table.key))) as stream:
            stream.write(self.header + self.render(table, scores))

    def write(self, stream: BinaryIO, chunks: Iterator[Any]) -> None:
        """Nothing is written until the first chunk has been read without a fault."""
        started = False
        for chunk in chunks:
            if chunk:
                stream.write((b"" if started else self._opening()) + self._body(chunk, started))
                started = True
        stream.write(
            (b"" if started else self._opening())
            + {"json": b"\n]\n", "latex": typeset.LATEX_FOOT.encode()}.get(self.format, b"")
        )

    def table(self, rows: Sequence[Sequence[Any]]) -> document.Table:
        figure = document.Figures(self.digits or 6)
        cells = [[each if isinstance(each, str) else figure(each) for each in row] for row in rows]
        return document.Table(None, [*self.inputs, *self.names], cells, len(self.inputs))

    def _opening(self) -> bytes:
        if self.format in ("csv", "json"):
            return self.header if self.format == "csv" else b"["
        return (typeset.markdown_head if self.format == "markdown" else typeset.latex_head)(self.table([])).encode()

    def _body(self, chunk: Any, started: bool) -> bytes:
        if self.format == "csv":
            return bytes(chunk)
        if self.format == "json":
            names = [*self.inputs, *self.names]
            objects = (json.dumps(dict(zip(names, to_record(row), strict=True))) for row in chunk)
            return ("," * started + "\n" + ",\n".join(objects)).encode()
        return (typeset.markdown_rows if self.format == "markdown" else typeset.latex_rows)(
            self.table(chunk).rows
        ).encode()


def write_residuals(path: str, chunks: Iterable[tuple[str, Integers, Floats]]) -> None:
    with replacing(path) as stream:
        stream.write(",".join(["file", "line", *RESIDUAL_COLUMNS]).encode() + b"\n")
        for name, lines, values in chunks:
            file = _quoted(arrays.from_texts([name]), escape=True)[0]
            stream.write(_lines([file, _numbers(lines, None), *(_numbers(column, None) for column in values.T)]))


def _numbers(values: Any, digits: int | None) -> arrays.Array:
    """The shortest text that reads back exactly; null for NaN."""
    values = np.where(np.isfinite(values), values, np.nan) if values.dtype.kind == "f" else values
    if digits:
        return arrays.from_texts([f"{value:.{digits}g}" if value == value else "" for value in values.tolist()])
    return arrays.from_numbers(values).cast(pa.string())


def _quoted(cells: arrays.Array, escape: bool) -> arrays.Array:
    def wrapped(before: str, texts: arrays.Array, after: str) -> arrays.Array:
        return pc.binary_join_element_wise(arrays.scalar(before), texts, arrays.scalar(after), arrays.scalar(""))

    if escape:
        risky = pc.and_not(
            *(pc.match_substring_regex(cells, each) for each in (tidy.FORMULA_START, tidy.SIGNED_NUMBER))
        )
        cells = pc.if_else(risky, wrapped("'", cells, ""), cells)
    text = arrays.content(cells)
    if not any(mark in text for mark in (b",", b'"', b"\n", b"\r")):
        return cells
    special = pc.match_substring_regex(cells, '[,"\r\n]')
    return pc.if_else(special, wrapped('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _lines(columns: list[Any]) -> bytes:
    """A lone empty cell is written as "", since readers skip blank lines."""
    empty = '""' if len(columns) == 1 else ""
    options = {"null_handling": "replace", "null_replacement": empty}
    if empty:
        columns = [pc.if_else(pc.equal(columns[0], arrays.scalar("")), arrays.scalar(empty), columns[0])]
    last = pc.binary_join_element_wise(columns[-1], arrays.scalar("\n"), arrays.scalar(""), **options)
    return arrays.content(pc.binary_join_element_wise(*columns[:-1], last, arrays.scalar(","), **options))
