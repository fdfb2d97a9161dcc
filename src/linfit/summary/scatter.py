"""Keep the scatter of many groups as rows, and reduce them by QR when they have grown."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Integers, extended, triangle

Keys = tuple[Hashable, ...]  # what each column is

_STACKED_CELLS = 4096  # a group with no more numbers than this costs less to factor than to call LAPACK for
_BATCH_CELLS = 1 << 17
_WIDE = 64  # columns, from which it pays to skip the zeros of a triangle


@dataclass(frozen=True)
class Scatter:
    """Rows A for each group, with AᵀA its sums of squares and products. A column that is not there is zero."""

    keys: Keys
    rows: Floats
    groups: Integers  # the code of each row's group

    @classmethod
    def joined(cls, parts: Sequence["Scatter"], keys: Keys) -> "Scatter":
        """The rows of all the parts on these columns, sorted by group."""
        groups = np.concatenate([part.groups for part in parts], dtype=np.int32)
        order = groups.argsort(kind="stable")
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order), dtype=np.int32)
        rows = np.empty((len(groups), len(keys)))
        start = 0
        for part in parts:
            rows[places[start : start + len(part.rows)]] = aligned(part.rows, part.keys, keys)
            start += len(part.rows)
        return cls(keys, rows, groups[order])

    @cached_property
    def heights(self) -> Integers:
        """The number of rows of each group."""
        return np.bincount(self.groups) if self.groups.any() else np.array([len(self.groups)])

    def reduced(self, most: int) -> "Scatter":
        """A triangle in place of each group's rows, where those are more than `most`. Uses up rows sorted by group."""
        width = len(self.keys)
        tall = np.flatnonzero(self.heights > most)
        if not len(tall):
            return self
        if len(self.heights) == 1:
            return Scatter(self.keys, _triangle(self.rows), np.zeros(width, np.int32))
        heights = self.heights.copy()
        heights[tall] = width
        groups = np.repeat(np.arange(len(heights), dtype=np.int32), heights)
        short = self.heights <= most
        rows = np.empty((len(groups), width))
        rows[short[groups]] = self.rows[short[self.groups]]
        rows[~short[groups]] = self.triangles(tall, width).reshape(-1, width)
        return Scatter(self.keys, rows, groups)

    def triangles(self, groups: Integers, height: int) -> Floats:
        """The first rows of R, where A = QR, for each of these groups. Uses up rows sorted by group."""
        width = len(self.keys)
        starts = (np.cumsum(self.heights) - self.heights)[groups]
        heights = self.heights[groups]
        stack = np.zeros((len(groups), height, width))
        alone = (heights * width > _STACKED_CELLS) | (len(groups) == 1)
        for place in np.flatnonzero(alone):
            upper = _triangle(self.rows[starts[place] : starts[place] + heights[place]])
            stack[place, : len(upper)] = upper
        padded = np.where(alone, 0, 1 << np.frexp(heights - 1)[1])  # to a power of two, so that shapes are few
        for size in np.unique(padded[~alone]).tolist():
            alike = np.flatnonzero(padded == size)
            for batch in np.array_split(alike, 1 + len(alike) * size * width // _BATCH_CELLS):
                blocks = self.rows.take(starts[batch, None] + np.arange(size), axis=0, mode="clip")
                blocks[np.arange(size) >= heights[batch, None]] = 0
                uppers = triangle(blocks)[:, :height]
                stack[batch, : uppers.shape[1]] = uppers
        return stack


def aligned(rows: Floats, known: Keys, keys: Keys) -> Floats:
    """Rows whose columns are `known`, on the columns `keys`. The rows themselves if those are the same."""
    if keys == known:
        return rows
    source = {key: column for column, key in enumerate(known)}
    places = np.array([source.get(key, -1) for key in keys])
    result = rows.take(places, axis=1)
    result[:, places < 0] = 0
    return result


def _triangle(rows: Floats) -> Floats:
    """R of the rows, with no work spent on the zeros of triangles that lie among them. May overwrite them."""
    width = rows.shape[1]
    if width < _WIDE or len(rows) < width or not _is_triangular(rows[:width]):
        return triangle(rows, overwrite=True)
    upper = rows[:width]
    for start in range(width, len(rows), width):
        block = rows[start : start + width]
        upper = extended(upper, block, _is_triangular(block))
    return upper


def _is_triangular(rows: Floats) -> bool:
    return not rows[1:, 0].any() and not np.tril(rows, -1).any()
