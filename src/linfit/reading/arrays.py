"""Move values between Arrow and NumPy through their buffers.

Arrow's own conversions import pandas, which takes longer than a whole small fit.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.numerics.linalg import Floats, Integers, Mask

Array: TypeAlias = Any  # pyarrow.Array


def whole(column: Any) -> Array:
    """A chunked column as one array."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def present(array: Array) -> Mask:
    return _bits(array, 0) if array.null_count else np.ones(len(array), bool)


def truths(array: Array) -> Mask:
    """Of a boolean array; null is false."""
    return _bits(array, 1) & present(array)


def floats(array: Array) -> Floats:
    """Of a float64 array; null is NaN."""
    values: Floats = _values(array, np.float64)
    return np.where(present(array), values, np.nan) if array.null_count else values


def codes(array: Array) -> Integers:
    """Of a dictionary array with int32 indices; null is −1."""
    values: Integers = _values(array.indices, np.int32)
    return np.where(present(array), values, -1) if array.null_count else values


def content(array: Array) -> bytes:
    """All the text of a string array, end to end."""
    if not len(array):
        return b""
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, array.offset * 4)
    return bytes(memoryview(array.buffers()[2])[offsets[0] : offsets[-1]])


def only(array: Array, kept: Array) -> Array:
    """Null wherever `kept` is not true."""
    return pc.if_else(kept, array, pa.nulls(len(array), array.type))


def without(array: Array, texts: Iterable[str]) -> Array:
    """Null in place of these texts."""
    found = pc.is_in(array, value_set=from_texts(list(texts)))
    return only(array, pc.invert(found)) if found.true_count else array


def from_numbers(values: Any) -> Array:
    """Of floats, where NaN becomes null, or of integers."""
    values = np.ascontiguousarray(values)
    valid = pa.py_buffer(np.packbits(values == values, bitorder="little"))
    kind = pa.float64() if values.dtype.kind == "f" else pa.int64()
    data = values if values.dtype.kind == "f" else values.astype(np.int64)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(data)])


def from_slices(data: bytes, edges: Integers) -> Array:
    """The strings data[edges[i]:edges[i + 1]]."""
    buffers = [None, pa.py_buffer(edges.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(edges) - 1, buffers)


def from_texts(texts: Sequence[str]) -> Array:
    encoded = [text.encode(errors="replace") for text in texts]
    return from_slices(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def scalar(text: str) -> Any:
    return from_texts([text])[0]


def _values(array: Array, kind: Any) -> Any:
    if not len(array):
        return np.zeros(0, kind)
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * np.dtype(kind).itemsize)


def _bits(array: Array, buffer: int) -> Mask:
    if not len(array):
        return np.zeros(0, bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def shortest_texts(values: Any, undefined: str) -> Array:
    """Numbers as Python writes them. Arrow writes most of them alike, and far sooner."""
    if values.dtype.kind != "f":
        return from_texts(list(map(str, values.tolist())))
    texts = from_numbers(values).cast(pa.string())
    sizes = np.abs(values)
    unlike = ~(((sizes >= 1e-4) | (sizes < 1e-9)) & (sizes < 1e9) & (values != values.round()))
    written = [repr(each) if math.isfinite(each) else undefined for each in values[unlike].tolist()]
    return pc.replace_with_mask(texts, from_numbers(unlike).cast(pa.bool_()), from_texts(written)) if written else texts
