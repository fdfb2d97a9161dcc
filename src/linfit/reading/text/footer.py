"""Keep what lies below a table out of its chunks, in a stream whose end cannot be looked at first."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linfit.errors import counted, quoted
from linfit.notes import Note, note
from linfit.numerics.linalg import Integers
from linfit.reading.table import Margin
from linfit.reading.text.cells import Record, split_records
from linfit.reading.text.margins import RowShape
from linfit.reading.text.records import LF, Quoting

FOOTER_BYTES = 64 << 10  # how far above the end notes may begin
_QUOTED_CHARACTERS = 160


class Chunk(NamedTuple):
    begin: int
    end: int  # as it was cut, even if `data` has lost a footer since
    data: bytes
    notes: Sequence[Note] = ()
    margins: Sequence[Margin] = ()


class _Footer(NamedTuple):
    """Places in the last bytes of a file."""

    begin: int  # of the lines that are skipped
    notes: list[Note]
    doubtful: int  # of the lines that may have to be
    doubtful_count: int


def without_footer(
    cuts: Iterator[tuple[int, bytes]], stop: float, shape: RowShape, count: int | None
) -> Iterator[Chunk]:
    """The chunks that begin before `stop`, less the file's last `count` lines, or less its notes if that is None.

    Each chunk is held back until so much has followed that it can have no part in the footer.
    """
    held = deque[Chunk]()
    line_counts = deque[int]()
    for begin, data in cuts:
        held.append(Chunk(begin, begin + len(data), data))
        line_counts.append(len(_record_edges(data, shape.separator)) - 1 if count else 0)
        while len(held) > 1 and held[-1].end - held[0].end >= FOOTER_BYTES:
            if count and sum(line_counts) - line_counts[0] < count:
                break
            line_counts.popleft()
            yield held.popleft()
        if held[0].begin >= stop:
            return
    yield from (chunk for chunk in _trimmed(list(held), shape, count) if chunk.begin < stop)


def _trimmed(chunks: list[Chunk], shape: RowShape, count: int | None) -> Iterator[Chunk]:
    if not chunks or (not count and _ends_in_a_row(chunks[-1].data, shape)):
        yield from chunks
        return
    footer = _find(b"".join(chunk.data for chunk in chunks), shape, count)
    remedy = f"If the table ends above this line, pass --skip-footer {footer.doubtful_count}."
    for chunk in chunks:
        offset = chunk.begin - chunks[0].begin
        data = chunk.data[: max(footer.begin - offset, 0)]
        doubtful = max(footer.doubtful - offset, 0)
        margins = []
        if doubtful < len(data):
            margins.append(Margin(range(data.count(b"\n", 0, doubtful), data.count(b"\n") + 1), remedy))
        yield chunk._replace(data=data, notes=footer.notes if chunk is chunks[-1] else (), margins=margins)


def _ends_in_a_row(data: bytes, shape: RowShape) -> bool:
    end = len(data) - data.endswith(b"\n")
    last = _records(data[data.rfind(b"\n", 0, end) + 1 :], shape)
    return bool(last) and shape.is_row(last[0])


def _find(tail: bytes, shape: RowShape, count: int | None) -> _Footer:
    edges = _record_edges(tail, shape.separator)
    total = len(edges) - 1
    end = max(total - (count or 0), 0)  # of the table, in records
    first = min(int(edges.searchsorted(len(tail) - FOOTER_BYTES)), end)
    records = _records(tail[edges[first] : edges[end]], shape)
    rows = len(records)
    while rows and not shape.is_row(records[rows - 1]):
        rows -= 1
    doubtful = first + records[rows].number if 0 < rows < len(records) else end
    if count is None and not Quoting(tail, shape.separator).unclosed:
        for place in range(rows, len(records)):
            after_blank = place > 0 and records[place].number > records[place - 1].number + 1
            if shape.opens_notes(records[place], after_blank) and not any(map(shape.holds_data, records[place:])):
                end = min(first + records[place].number, total)
                break
    data = [record.number for record in records[rows:] if shape.may_hold_data(record) and first + record.number < end]
    doubtful = min(max([doubtful, *(first + number + 1 for number in data)]), end)
    notes = [_note(tail[edges[end] :], total - end, shape, count)] if end < total else []
    return _Footer(int(edges[end]), notes, int(edges[doubtful]), total - doubtful)


def _note(footer: bytes, lines: int, shape: RowShape, count: int | None) -> Note:
    joint = " " if shape.separator.isspace() else f"{shape.separator} "
    text = " / ".join(joint.join(record.texts) for record in _records(footer[:FOOTER_BYTES], shape))
    override = "; --skip-footer overrides this" if count is None else ""
    return note(
        f"skipped {counted(lines, 'line')} below the table{override}.",
        f"The text is {quoted(text, _QUOTED_CHARACTERS)}",
    )


def _records(data: bytes, shape: RowShape) -> list[Record]:
    return split_records([line.decode(errors="replace") for line in io.BytesIO(data)], shape.separator)


def _record_edges(data: bytes, separator: str) -> Integers:
    """Record i is data[edges[i]:edges[i + 1]]."""
    edges = np.append(0, Quoting(data, separator).bare(LF) + 1)
    return edges if edges[-1] == len(data) else np.append(edges, len(data))
