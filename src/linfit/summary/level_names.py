"""Hold and hash the names of very many levels, with no Python object for each."""

from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from linfit.numerics.linalg import Integers, Mask
from linfit.reading import arrays

Hashes = NDArray[np.uint64]
Values = TypeVar("Values", bound=NDArray[Any])

_WORD = 8  # bytes
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio


class Names:
    """A list of strings in Arrow's layout, which grows at its end."""

    def __init__(self, texts: arrays.Array) -> None:
        self._count = 0
        self._edges = np.zeros(1, np.int64)
        self._content = np.zeros(0, np.uint8)
        self.extend(texts)

    def __len__(self) -> int:
        return self._count

    @property
    def array(self) -> arrays.Array:
        edges = self._edges[: self._count + 1]
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self._content[: edges[-1]])]
        return pa.Array.from_buffers(pa.large_string(), self._count, buffers)

    def extend(self, texts: arrays.Array) -> None:
        if not len(texts):
            return
        _, edge_buffer, content_buffer = texts.buffers()
        edge_type = np.int64 if pa.types.is_large_string(texts.type) else np.int32
        edges = np.frombuffer(edge_buffer, edge_type, texts.offset + len(texts) + 1)[texts.offset :]
        content = np.frombuffer(content_buffer, np.uint8)[edges[0] : edges[-1]]
        end = self._edges[self._count]
        self._content = appended(self._content, end, content)
        self._edges = appended(self._edges, self._count + 1, edges[1:] + (end - edges[0]))
        self._count += len(texts)

    def take(self, places: Integers) -> arrays.Array:
        return taken(self.array, places)

    def matches(self, places: Integers, other: "Names", other_places: Integers) -> Mask:
        return arrays.truths(pc.equal(self.take(places), other.take(other_places)))

    def hashes(self, seeds: Hashes) -> Hashes:
        """Each seed mixed with its name's length and bytes, eight bytes at a time."""
        edges = self._edges[: self._count + 1]
        padded = np.concatenate([self._content[: edges[-1]], np.zeros(_WORD, np.uint8)])
        word_at = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))
        lengths = np.diff(edges)
        words = word_at[edges[:-1]] & _FIRST_BYTES.take(lengths, mode="clip")
        hashes = _mixed((seeds + lengths.view(np.uint64)) * _ODD ^ words)
        unfinished = np.flatnonzero(lengths > _WORD)
        done = _WORD
        while len(unfinished):
            left = lengths[unfinished] - done
            words = word_at[edges[unfinished] + done] & _FIRST_BYTES.take(left, mode="clip")
            hashes[unfinished] = _mixed(hashes[unfinished] ^ words)
            unfinished = unfinished[left > _WORD]
            done += _WORD
        return hashes


def taken(texts: arrays.Array, places: Integers) -> arrays.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(places, np.int64))
    return texts.take(pa.Array.from_buffers(pa.int64(), len(places), [None, buffer]))


def with_room(values: Values, length: int) -> Values:
    """The array with zeros after it, up to this length or more. Doubling keeps the cost of growth linear."""
    if length <= len(values):
        return values
    larger: Any = np.zeros((max(length, 2 * len(values)), *values.shape[1:]), values.dtype)
    larger[: len(values)] = values
    result: Values = larger
    return result


def appended(values: Values, used: int, more: NDArray[Any]) -> Values:
    """The array with `more` written after its first `used` entries, in place if there is room."""
    values = with_room(values, used + len(more))
    values[used : used + len(more)] = more
    return values


def _mixed(words: Hashes) -> Hashes:
    """Make every bit depend on all the others."""
    for _ in range(2):
        words = words * _ODD
        words ^= words >> np.uint64(32)
    return words
