"""Write rows in bulk: predictions and residuals. Text is built by Arrow, on the reading threads."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.errors import DataError
from linfit.files import replacing
from linfit.inference.diagnostics import ResidualChunk
from linfit.numerics.linalg import Floats
from linfit.reading import arrays
from linfit.reading.compression import packed
from linfit.reading.table import Table
from linfit.reading.typed.arrow_columns import as_text
from linfit.report import document, markup, tidy
from linfit.report.destinations import TYPED, Destination
from linfit.report.record import to_record

DELIMITERS = {"csv": ",", "tsv": "\t"}
_PLAIN_NUMBER = r"[-+][\d.]+([eE][-+]?\d+)?"
_SAFE_CELL = rf""" *([^-+=@",\s][^,]*|{_PLAIN_NUMBER})?|"( *[^-+=@"\s]([^"]|"")*|{_PLAIN_NUMBER})?\""""
_SAFE_LINE = rf"^({_SAFE_CELL})(,({_SAFE_CELL}))*$"


@dataclass(frozen=True)
class Sheet:
    """How to write rows that are some copied cells, followed by numbers."""

    format: str
    compression: str | None
    inputs: Sequence[str]
    names: Sequence[str]
    digits: int | None = None
    escape: bool = True  # whether delimited text keeps spreadsheets from running its cells
    styled: bool = False  # whether a table goes to a terminal

    def render(self, table: Table, scores: Floats) -> Any:
        if table.records is None:
            return self.rendered(table.cells, list(scores.T))
        all_numbers = sum(column.type == pa.float64() for column in table.columns.values()) == len(self.inputs)
        records = _escaped(table.records) if self.escape and not all_numbers else table.records
        return tidy.lines([records, *(_numbers(column, self.digits) for column in scores.T)], ",")

    def rendered(self, cells: Sequence[arrays.Array], numbers: Sequence[Any]) -> Any:
        """Some rows, as a batch of Arrow's or as bytes."""
        names = [*self.inputs, *self.names]
        if self.format in TYPED:
            return pa.RecordBatch.from_arrays([*cells, *map(arrays.from_numbers, numbers)], names)
        texts = list(map(as_text, cells))
        if delimiter := DELIMITERS.get(self.format):
            copied = [tidy.quoted(column, delimiter, self.escape) for column in texts]
            return tidy.lines(copied + [_numbers(column, self.digits) for column in numbers], delimiter)
        rows = list(zip(*(each.to_pylist() for each in texts), *(each.tolist() for each in numbers), strict=True))
        if self.format == "json":
            return "".join(f",\n{json.dumps(dict(zip(names, to_record(row), strict=True)))}" for row in rows).encode()
        return self._typeset(rows).encode(errors="backslashreplace")

    def write_part(self, folder: str, ending: str, table: Table, scores: Floats) -> None:
        with replacing(os.path.join(folder, "part-{:05}-{:012}".format(*table.key) + ending)) as stream:
            self.write(stream, iter([self.render(table, scores)]))

    def write(self, stream: BinaryIO, chunks: Iterator[Any]) -> None:
        """Nothing is written until the first chunk has been read without a fault."""
        first = next(chunks, None)
        if first is None:
            first = self.rendered([arrays.from_texts([])] * len(self.inputs), [np.zeros(0)] * len(self.names))
        if self.format in TYPED:
            _write_batches(stream, self.format, first.schema, chain([first], chunks))
            return
        opening = self._opening() + (first[1:] if self.format == "json" else first)
        for data in chain([opening], chunks, [b"\n]\n"] if self.format == "json" else []):
            stream.write(packed(data, self.compression))

    def _opening(self) -> bytes:
        if delimiter := DELIMITERS.get(self.format):
            names = [arrays.from_texts([name]) for name in (*self.inputs, *self.names)]
            return tidy.lines([tidy.quoted(name, delimiter, self.escape) for name in names], delimiter)
        if self.format == "markdown":
            return markup.markdown_head(self._table([])).encode()
        return b"[" if self.format == "json" else b""

    def _typeset(self, rows: Sequence[Sequence[Any]]) -> str:
        """In LaTeX and in a terminal each chunk is a table of its own, so that memory stays bounded."""
        table = self._table(rows)
        if self.format == "markdown":
            return markup.markdown_rows(table.rows)
        if self.format == "latex":
            return markup.latex([table])
        from linfit.report import terminal

        return terminal.render([table], plain=not self.styled)

    def _table(self, rows: Sequence[Sequence[Any]]) -> document.Table:
        figure = document.Figures(self.digits or 6)
        cells = [[each if isinstance(each, str) else figure(each) for each in row] for row in rows]
        return document.Table(None, [*self.inputs, *self.names], cells, len(self.inputs))


def write_residuals(path: str, chunks: Iterator[ResidualChunk]) -> None:
    named = Destination.of(path)
    first = next(chunks)
    sheet = Sheet(named.format or "csv", named.compression, ["file"], ["line", *first.columns])
    rows = (
        sheet.rendered([pa.repeat(arrays.scalar(name), len(lines))], [lines, *columns.values()])
        for name, lines, columns in chain([first], chunks)
    )
    with replacing(path) as stream:
        sheet.write(stream, rows)


def _write_batches(stream: BinaryIO, form: str, schema: Any, batches: Iterable[Any]) -> None:
    from pyarrow import ipc, parquet

    with parquet.ParquetWriter(stream, schema) if form == "parquet" else ipc.new_file(stream, schema) as writer:
        for batch in batches:
            try:
                alike = batch.cast(schema)
            except pa.ArrowException as error:
                raise DataError(
                    f"the inputs' columns differ in type ({error}). Pass --no-inputs, or write CSV."
                ) from None
            writer.write_batch(alike)


def _numbers(values: Any, digits: int | None) -> arrays.Array:
    """The shortest text that reads back exactly; null for NaN."""
    values = np.where(np.isfinite(values), values, np.nan) if values.dtype.kind == "f" else values
    if digits:
        return arrays.from_texts([f"{value:.{digits}g}" if value == value else "" for value in values.tolist()])
    return arrays.from_numbers(values).cast(pa.string())


def _escaped(records: arrays.Array) -> arrays.Array:
    """Lines of CSV. Only those that may hold a formula are taken apart."""
    content = arrays.content(records)
    if not any(mark in content for mark in (b"-", b"+", b"=", b"@", b"\t", b"\r")):
        return records
    risky = pc.invert(pc.match_substring_regex(records, _SAFE_LINE))
    if not risky.true_count:
        return records
    columns = zip(*csv.reader(records.filter(risky).to_pylist()), strict=True)
    cells = [tidy.quoted(arrays.from_texts(column), ",", escape=True) for column in columns]
    return pc.replace_with_mask(records, risky, pc.binary_join_element_wise(*cells, arrays.scalar(",")))
