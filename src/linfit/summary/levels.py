"""Number the levels of a factor across chunks, and sum rows by level, with no Python object for each."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from linfit.numerics.linalg import Floats, Integers, Mask, stable_order
from linfit.reading import arrays
from linfit.reading.values import Levels

Hashes = NDArray[np.uint64]
_WORD = 8  # bytes
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio
Factor = Sequence[Levels]  # one column of levels, or the several of a product such as a:b; none is missing
UNSEEN = -1
_SLOTS_PER_LEVEL = 3
Values = TypeVar("Values", bound=NDArray[Any])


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
        hashes = mixed((seeds + lengths.view(np.uint64)) * _ODD ^ words)
        unfinished = np.flatnonzero(lengths > _WORD)
        done = _WORD
        while len(unfinished):
            left = lengths[unfinished] - done
            words = word_at[edges[unfinished] + done] & _FIRST_BYTES.take(left, mode="clip")
            hashes[unfinished] = mixed(hashes[unfinished] ^ words)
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


def mixed(words: Hashes) -> Hashes:
    """Make every bit depend on all the others."""
    for _ in range(2):
        words = words * _ODD
        words ^= words >> np.uint64(32)
    return words


class LevelIndex:
    """The distinct levels of a factor, coded 0, 1, 2... A level has one name for each column of the factor.

    It is a hash table that is searched for a whole array of levels at once. Hashes only say where to look: levels
    are the same if their names are. Any number of threads may search it while none adds to it.
    """

    def __init__(self, names: Sequence[arrays.Array]) -> None:
        """From an Arrow array of strings for each column. No level may be listed twice."""
        self._columns = [Names(column) for column in names]
        self._hashes = np.zeros(len(self), np.uint64)
        for column in self._columns:
            self._hashes = column.hashes(self._hashes)
        self._slots: Integers | None = None  # the code in each slot; most indexes are never searched

    @classmethod
    def of(cls, factor: Factor) -> tuple["LevelIndex", Integers]:
        """The levels that occur in these rows, and each row's code among them."""
        if len(factor[0].codes) and all(len(column.dictionary) == 1 for column in factor):
            return cls([column.dictionary for column in factor]), np.zeros(len(factor[0].codes), np.intp)
        examples, codes = _distinct(factor[0].codes, len(factor[0].dictionary))
        for column in factor[1:]:
            size = len(column.dictionary)
            examples, codes = _distinct(codes * size + column.codes, len(examples) * size)
        return cls([taken(column.dictionary, column.codes.take(examples)) for column in factor]), codes

    @classmethod
    def from_names(cls, names: Sequence[Sequence[str]]) -> "LevelIndex":
        return cls([arrays.from_texts(column) for column in names])

    def __len__(self) -> int:
        return len(self._columns[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return LevelIndex, (self.name_arrays,)

    @property
    def width(self) -> int:
        """The number of the factor's columns."""
        return len(self._columns)

    @property
    def hashes(self) -> Hashes:
        """Of each level. They depend on its names alone."""
        return self._hashes[: len(self)]

    @property
    def name_arrays(self) -> list[arrays.Array]:
        return [column.array for column in self._columns]

    def names(self) -> list[list[str]]:
        """For each column of the factor, the name of each level."""
        return [column.to_pylist() for column in self.name_arrays]

    def column(self, place: int) -> Levels:
        """One column of the factor, with a row for each level."""
        encoded = self._columns[place].array.dictionary_encode()
        return Levels(arrays.codes(encoded), encoded.dictionary)

    def take(self, codes: Integers) -> "LevelIndex":
        """The index of these levels, in this order."""
        return LevelIndex([column.take(codes) for column in self._columns])

    def codes(self, factor: Factor) -> Integers:
        """The code of each row, or UNSEEN."""
        levels, codes = LevelIndex.of(factor)
        return self.find(levels).take(codes)

    def find(self, other: "LevelIndex") -> Integers:
        """The code here of each of the other's levels, or UNSEEN."""
        found = np.empty(len(other), np.int32)
        positions = other.hashes.view(np.int64).copy()
        sought = np.arange(len(other))
        while len(sought):
            self._probe(other.hashes, sought, positions, found)
            sought = sought[found.take(sought) != UNSEEN]
            codes = found.take(sought)
            same = np.ones(len(sought), bool)
            for mine, theirs in zip(self._columns, other._columns, strict=True):
                same &= mine.matches(codes, theirs, sought)
            sought = sought[~same]
            positions[sought] += 1
        return found

    def add(self, other: "LevelIndex") -> Integers:
        """Append the other's new levels, and give the code here of each of its levels."""
        if np.array_equal(self.hashes, other.hashes) and self.name_arrays == other.name_arrays:
            return np.arange(len(self), dtype=np.int32)
        codes = self.find(other)
        new = np.flatnonzero(codes == UNSEEN)
        if not len(new):
            return codes
        codes[new] = len(self) + np.arange(len(new))
        slots = self._table()
        self._hashes = appended(self._hashes, len(self), other._hashes[new])
        for mine, theirs in zip(self._columns, other._columns, strict=True):
            mine.extend(theirs.take(new))
        if len(self) * _SLOTS_PER_LEVEL > len(slots):
            self._slots = None
        else:
            self._insert(slots, codes[new])
        return codes

    def _probe(self, hashes: Hashes, sought: Integers, positions: Integers, found: Integers) -> None:
        """Advance the position of each sought level to a slot that is free or has its hash, and record that code."""
        slots = self._table()
        while len(sought):
            codes = slots.take(positions.take(sought) & (len(slots) - 1))
            found[sought] = codes
            occupied = np.flatnonzero(codes != UNSEEN)
            sought = sought.take(occupied)
            sought = sought[self._hashes.take(codes.take(occupied)) != hashes.take(sought)]
            positions[sought] += 1

    def _table(self) -> Integers:
        if self._slots is None:
            slots = np.full(1 << (len(self) * _SLOTS_PER_LEVEL).bit_length(), UNSEEN, np.int32)
            self._insert(slots, np.arange(len(self), dtype=np.int32))
            self._slots = slots
        return self._slots

    def _insert(self, slots: Integers, codes: Integers) -> None:
        """Of the codes that want the same free slot, one gets it and the others try the next."""
        attempt = 0
        while len(codes):
            wanted = (self._hashes.take(codes).view(np.int64) + attempt) & (len(slots) - 1)
            free = slots.take(wanted) == UNSEEN
            slots[wanted[free]] = codes[free]
            codes = codes[slots.take(wanted) != codes]
            attempt += 1


def locate(indexes: Sequence[LevelIndex], factors: Sequence[Factor]) -> tuple[Mask, Integers]:
    """Which rows have a known level in every factor, and a line for each factor with the codes of those rows."""
    codes = np.array([index.codes(factor) for index, factor in zip(indexes, factors, strict=True)])
    known = np.asarray((codes != UNSEEN).all(axis=0))
    return known, codes if known.all() else codes[:, known]


def sorted_by(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """The order that sorts these codes, and where in it each of `count` levels starts, with the end last."""
    return stable_order(codes), np.append(0, np.bincount(codes, minlength=count).cumsum())


def _distinct(keys: Integers, bound: int) -> tuple[Integers, Integers]:
    """A row for each distinct key, in the keys' order, and each row's place among those. Keys are below the bound."""
    if bound > 8 * len(keys):
        _, examples, places = np.unique(keys, return_index=True, return_inverse=True)
        return examples, places
    keys = keys.astype(np.intp)
    example = np.full(bound, -1)
    example[keys] = np.arange(len(keys))
    found = np.flatnonzero(example >= 0)
    places = np.empty(bound, np.intp)
    places[found] = np.arange(len(found))
    return example.take(found), places.take(keys)


class LevelSums:
    """Row i of `sums` belongs to level i of `index`, which holds only the levels that occur."""

    def __init__(self, index: LevelIndex, sums: Floats) -> None:
        self.index = index
        self._sums = sums  # with room for more levels

    @classmethod
    def of(cls, factor: Factor, matrix: Floats) -> "LevelSums":
        index, codes = LevelIndex.of(factor)
        return cls(index, sums_by_code(codes, matrix, len(index)))

    @property
    def sums(self) -> Floats:
        return self._sums[: len(self.index)]

    def add(self, other: "LevelSums") -> Integers:
        """Add the other's rows in place, and give the code here of each of its levels."""
        codes = self.index.add(other.index)
        self._sums = with_room(self._sums, len(self.index))
        self._sums[codes] = self._sums.take(codes, axis=0) + other.sums
        return codes

    def merge(self, other: "LevelSums") -> "LevelSums":
        """The sums of both, for which this one is used up."""
        self.add(other)
        return self


def sums_by_code(codes: Integers, matrix: Floats, levels: int) -> Floats:
    """Quickest if the matrix is stored by columns."""
    sums = np.empty((levels, matrix.shape[1]))
    for place, column in enumerate(matrix.T):
        sums[:, place] = np.bincount(codes, column, levels)
    return sums
