"""LIBSVM files, whose lines are a target and `index:value` pairs. They are read whole, and become dense."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from linfit import limits
from linfit.errors import DataError, quoted
from linfit.extras import require
from linfit.options.reading import Reading
from linfit.reading.streams import Origin
from linfit.reading.table import Declaration
from linfit.reading.typed.frame import FramePart

_CHUNK_BYTES = 4 << 20


class LibsvmPart(FramePart):
    def declarations(self) -> dict[int, Declaration]:
        """Two classes are written as −1 and 1, 1 and 2, or the like. The greater is the event."""
        declared = super().declarations()
        codes = np.unique(self._frame["y"])
        if len(codes) == 2 and (codes == codes.round()).all():
            levels = tuple(f"{code:.0f}" for code in codes)
            declared[0] = replace(declared[0], class_codes=True, levels=levels, ordered=True)
        return declared


def open_libsvm(origins: Sequence[Origin], reading: Reading, hints: Collection[str]) -> list[FramePart]:
    """Index k is the column xk. An index that a file never has is zero there, so all files get the same columns."""
    hinted = [int(name[1:]) for name in hints if re.fullmatch(r"x(0|[1-9]\d{0,3}|[1-4]\d{4})", name)]
    first, last, count = min([1, *hinted]), max([1, *hinted]), 0
    chunks: list[list[tuple[Any, Any]]] = []
    for origin in origins:
        chunks.append([])
        for x, y in _chunks(origin):
            chunks[-1].append((x, y))
            first, last, count = int(x.indices.min(initial=first)), max(last, x.shape[1] - 1), count + len(y)
            if last >= limits.COLUMNS or 8 * count * last > limits.DENSE_BYTES:
                raise DataError(
                    f"{origin.name} is too large, as linfit writes out a sparse file's zeros: its first {count:,} rows "
                    f"of {last:,} columns take {8e-9 * count * last:,.3g} GB. The limits are "
                    f"{limits.DENSE_BYTES >> 30} GB and {limits.COLUMNS - 1:,} columns. Keep fewer rows or columns."
                )
    names = ["y", *(f"x{index}" for index in range(first, last + 1))]
    frames = (pd.DataFrame(_dense(own, first, last), columns=names, copy=False) for own in chunks)
    return [LibsvmPart(origin.name, frame, reading) for origin, frame in zip(origins, frames, strict=True)]


def _dense(chunks: Sequence[tuple[Any, Any]], first: int, last: int) -> Any:
    table = np.zeros((sum(len(y) for _, y in chunks), last - first + 2), order="F")
    row = 0
    for x, y in chunks:
        cells = x.tocoo()
        table[row : row + len(y), 0] = y
        table[row + cells.row, cells.col - first + 1] = cells.data
        row += len(y)
    return table


def _chunks(origin: Origin) -> Iterator[tuple[Any, Any]]:
    number = 1
    with origin.text("utf-8-sig", translate=True) as (stream, _):
        while lines := stream.readlines(_CHUNK_BYTES):
            try:
                yield _parsed(lines)
            except (ValueError, OverflowError):
                raise _fault(origin.name, number, lines) from None
            number += len(lines)


def _parsed(lines: Sequence[bytes]) -> tuple[Any, Any]:
    datasets = require("sklearn.datasets", "sklearn", "reading LIBSVM files")
    found: tuple[Any, Any] = datasets.load_svmlight_file(BytesIO(b"".join(lines)), zero_based=True)
    return found


def _fault(name: str, number: int, lines: Sequence[bytes]) -> DataError:
    """The reader does not say which line is at fault, so this halves them until one is left."""
    while len(lines) > 1:
        half = len(lines) // 2
        try:
            _parsed(lines[:half])
            number, lines = number + half, lines[half:]
        except (ValueError, OverflowError):
            lines = lines[:half]
    shown = quoted(lines[0].decode().strip(), 60)
    return DataError(
        f"{name} line {number}: {shown} is not LIBSVM. Write one number, and then index:number pairs in rising order."
    )
