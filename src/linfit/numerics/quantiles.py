"""Exact quantiles of more numbers than memory holds."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from linfit.numerics.linalg import Floats

Chunks = Callable[[], Iterable[Floats]]  # each call goes through the same numbers again

MOST_HELD = 1 << 22  # numbers
_DIGIT_BITS = 16
_MAGNITUDE_BITS = 63


def quantile_of(chunks: Chunks, count: int, share: float) -> float:
    """Of `count` numbers that are not negative. Between two of them it interpolates, as the median does."""
    place = share * (count - 1)
    low, high = _ranked(chunks, count, [math.floor(place), math.ceil(place)], 0, _MAGNITUDE_BITS)
    return low + (high - low) * (place % 1)


def _ranked(chunks: Chunks, count: int, ranks: list[int], prefix: int, open_bits: int) -> list[float]:
    """The numbers of these ranks, among the `count` whose leading bits are `prefix`.

    Numbers that are not negative sort as their bits do, so a pass that counts the next bits narrows the search.
    """

    def candidates() -> Iterator[Floats]:
        for chunk in chunks():
            yield chunk if open_bits == _MAGNITUDE_BITS else chunk[chunk.view(np.int64) >> open_bits == prefix]

    if not open_bits:
        return [float(np.int64(prefix).view(float)) for _ in ranks]
    if count <= MOST_HELD:
        held = np.concatenate(list(candidates()))
        held.partition(ranks)
        return [float(held[rank]) for rank in ranks]
    bits = min(_DIGIT_BITS, open_bits)
    open_after = open_bits - bits
    counts = np.zeros(1 << bits, np.int64)
    for chunk in candidates():
        counts += np.bincount((chunk.view(np.int64) >> open_after) % len(counts), minlength=len(counts))
    ends = counts.cumsum()
    found = []
    for digit in np.unique(ends.searchsorted(ranks, "right")).tolist():
        first = int(ends[digit] - counts[digit])
        within = [rank - first for rank in ranks if first <= rank < ends[digit]]
        found += _ranked(chunks, int(counts[digit]), within, prefix << bits | digit, open_after)
    return found
