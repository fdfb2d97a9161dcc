"""Parquet and Feather files, which Arrow reads a group of rows at a time."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from linfit.errors import DataError, Note, quoted
from linfit.options.reading import Reading
from linfit.reading import arrays
from linfit.reading.decimals import Decimals
from linfit.reading.streams import Origin, failing
from linfit.reading.table import Declaration, Piece, Request, Span
from linfit.reading.typed import arrow_columns

_FIRST_ROWS = 10_000  # in which the order of levels is looked at
_GROUP_STRIDE = 1 << 24  # chunk numbers set aside for each group of rows


class _ArrowFile:
    """What the formats share. `partitions` are further columns, which have one value in the whole file."""

    unit = "row"
    first_line = 1

    def __init__(self, origin: Origin, reading: Reading, partitions: Mapping[str, str] | None = None) -> None:
        self.name = origin.name
        self.origin: Origin | None = origin
        self.notes: list[Note] = []
        self._bytes = origin
        self.decimals = Decimals(reading.decimal_mark or ".", shown=False)
        with self._opened() as file:
            schema, self._groups = self._outline(file)
            pandas = schema.pandas_metadata or {}
        if repeated := [title for title, times in Counter(schema.names).items() if times > 1]:
            raise DataError(f"{self.name} has several columns named {quoted(repeated[0])}. Rename them.")
        self._partitions = {key: value for key, value in (partitions or {}).items() if key not in schema.names}
        self.titles: list[str] = [*schema.names, *self._partitions]
        self._periods = {field.name: unit for field in schema if (unit := arrow_columns.period_frequency(field))}
        self._declared = {field.name: arrow_columns.declaration(field.type) for field in schema}
        self._declare_as_pandas(pandas)

    def declarations(self) -> dict[int, Declaration]:
        declared = dict(self._declared)
        factors = [title for title, each in declared.items() if each.categorical and title not in self._partitions]
        if factors and self._groups:
            with self._opened() as file:
                batch = next(self._batches(file, 0, factors, _FIRST_ROWS), None)
            for title in factors:
                if batch is not None and pa.types.is_dictionary(batch.column(title).type):
                    declared[title] = arrow_columns.with_levels(declared[title], batch.column(title))
        return {place: declared[title] for place, title in enumerate(self.titles) if title in declared}

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        titles = dict(zip(names, self.titles, strict=True))
        wanted = {name: titles[name] for name in arrow_columns.needed(request, names)}
        stored = [title for title in wanted.values() if title not in self._partitions] or self.titles[:1]
        rows = arrow_columns.chunk_rows(request, len(names))
        with self._opened() as file:
            for group in range(self._groups) if span is None else [span.begin]:
                for index, batch in enumerate(self._batches(file, group, stored, rows)):
                    key = (number, group * _GROUP_STRIDE + index)
                    found = {name: self._column(batch, title) for name, title in wanted.items()}
                    load = partial(arrow_columns.as_table, key, found, request, self.decimals.mark)
                    yield Piece(key, group, group + 1, (group + 1) / self._groups, load)

    def spans(self, size: int) -> list[Span]:
        return [Span(group, group + 1) for group in range(self._groups)]

    def _declare_as_pandas(self, metadata: Mapping[str, Any]) -> None:
        for each in metadata.get("columns", ()):
            title = each.get("field_name")
            declared = self._declared.get(title, Declaration())
            self._declared[title] = replace(
                declared,
                categorical=declared.categorical or each.get("pandas_type") == "categorical",
                ordered=declared.ordered or each.get("pandas_type") == "categorical",
                index=title in metadata.get("index_columns", ()),
            )
        self._declared = {title: self._declared[title] for title in self.titles if title in self._declared}

    def _column(self, batch: Any, title: str) -> arrays.Array:
        if title in self._partitions:
            return pa.repeat(arrays.scalar(self._partitions[title]), batch.num_rows)
        if title in self._periods:
            return arrow_columns.period_starts(batch.column(title), self._periods[title])
        return batch.column(title)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with failing(self.name), self._bytes.seekable() as stream:
            yield self._reader(stream)

    def _reader(self, stream: Any) -> Any:
        raise NotImplementedError

    def _outline(self, file: Any) -> tuple[Any, int]:
        """The schema, and the number of groups of rows."""
        raise NotImplementedError

    def _batches(self, file: Any, group: int, titles: list[str], rows: int) -> Iterator[Any]:
        """Some columns of one group, in batches of at most so many rows."""
        raise NotImplementedError


class ParquetPart(_ArrowFile):
    def _reader(self, stream: Any) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(
            stream,
            buffer_size=1 << 18,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # Spark's times reach past the 584 years that nanoseconds can count
            page_checksum_verification=True,
        )

    def _outline(self, file: Any) -> tuple[Any, int]:
        """Arrow reads a dictionary of numbers back as plain numbers, but the file keeps the schema as written."""
        schema = file.schema_arrow
        if written := (file.metadata.metadata or {}).get(b"ARROW:schema"):
            for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))):
                if pa.types.is_dictionary(field.type) and (place := schema.get_field_index(field.name)) >= 0:
                    schema = schema.set(place, field)
        return schema, file.num_row_groups

    def _batches(self, file: Any, group: int, titles: list[str], rows: int) -> Iterator[Any]:
        yield from file.iter_batches(rows, [group], titles, use_threads=False)


class FeatherPart(_ArrowFile):
    def _reader(self, stream: Any) -> Any:
        return pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))

    def _outline(self, file: Any) -> tuple[Any, int]:
        return file.schema, file.num_record_batches

    def _batches(self, file: Any, group: int, titles: list[str], rows: int) -> Iterator[Any]:
        batch = file.get_batch(group).select(titles)
        batch.validate(full=True)  # Arrow uses the bytes as they lie, so damage could crash it
        return (batch.slice(first, rows) for first in range(0, batch.num_rows, rows))
