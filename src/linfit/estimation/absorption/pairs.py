"""Cross-tabulate two factors, keeping only the pairs of levels that occur."""

from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from linfit.numerics.linalg import Floats, Integers

Sparse: TypeAlias = Any  # scipy.sparse.csr_array

_FEW_ENTRIES = 1 << 15
_MANY_ENTRIES = 1 << 21


@dataclass(frozen=True)
class Entries:
    """Pairs of codes, which may repeat."""

    first: Integers
    second: Integers
    counts: Floats | None  # None if each entry is one row
    weights: Floats | None  # None if the fit has no weights


@dataclass(frozen=True)
class CrossTable:
    """The number of rows and their weight for each pair of levels. Without weights, the two are one matrix."""

    counts: Sparse
    weights: Sparse

    @classmethod
    def of(cls, parts: list[Entries], shape: tuple[int, int]) -> "CrossTable":
        from scipy.sparse import coo_array, csr_array

        first = np.concatenate([part.first for part in parts], dtype=np.int32, casting="unsafe")
        second = np.concatenate([part.second for part in parts], dtype=np.int32, casting="unsafe")

        def summed(values: list[Floats]) -> Sparse:
            if 2 * prod(shape) < len(first):  # few enough cells to count without sorting
                cells = first.astype(np.intp) * shape[1] + second
                return csr_array(np.bincount(cells, np.concatenate(values), prod(shape)).reshape(shape))
            return coo_array((np.concatenate(values), (first, second)), shape).tocsr()

        counts = summed([np.broadcast_to(1.0, len(p.first)) if p.counts is None else p.counts for p in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(counts, summed(weights) if weights else counts)

    @property
    def weighted(self) -> bool:
        return self.weights is not self.counts

    def entries(self) -> Entries:
        pairs = self.counts.tocoo(copy=False)
        return Entries(pairs.row, pairs.col, pairs.data, self.weights.data if self.weighted else None)

    def connected_sets(self) -> tuple[Integers, Integers]:
        """The set of each level of either factor. Two levels are connected if a chain of rows leads between them."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        table = self.counts
        height, width = table.shape
        # The second factor's levels are the graph's first nodes, so the table's own arrays describe its edges.
        starts = np.concatenate([np.zeros(width, table.indptr.dtype), table.indptr])
        graph = csr_array((table.data, table.indices, starts), shape=(width + height, width + height))
        sets = connected_components(graph, directed=False)[1]
        return sets[width:], sets[:width]


class PairTotals:
    """A cross table in the making. Entries are summed only once they far outnumber the distinct pairs."""

    def __init__(self, entries: Entries) -> None:
        self._parts = [entries]
        self._distinct = 0
        self._waiting = len(entries.first)

    def add(self, other: "PairTotals", first_codes: Integers, second_codes: Integers, shape: tuple[int, int]) -> None:
        """Add the other's rows, given the code here of each of its levels."""
        first_codes = first_codes.astype(np.min_scalar_type(shape[0]))
        second_codes = second_codes.astype(np.min_scalar_type(shape[1]))
        for part in other._parts:
            first = first_codes.take(part.first)
            second = second_codes.take(part.second)
            self._parts.append(Entries(first, second, part.counts, part.weights))
            self._waiting += len(first)
        if self._waiting > max(_FEW_ENTRIES, 2 * self._distinct, min(8 * prod(shape), _MANY_ENTRIES)):
            entries = self.finish(shape).entries()
            self._parts = [entries]
            self._distinct = len(entries.first)
            self._waiting = 0

    def finish(self, shape: tuple[int, int]) -> CrossTable:
        """The table, for which the entries are used up."""
        table = CrossTable.of(self._parts, shape)
        self._parts = []
        return table
