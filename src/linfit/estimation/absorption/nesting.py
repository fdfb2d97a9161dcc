"""Tell whether a factor is nested in the clusters: whether each of its levels lies within one cluster."""

from dataclasses import dataclass

import numpy as np

from linfit.summary.level_index import Factor, LevelIndex
from linfit.summary.level_names import Hashes, with_room


@dataclass
class Nesting:
    """The cluster of each level in some rows, as long as no level has been seen in two."""

    nested: bool
    index: LevelIndex
    clusters: Hashes  # a cluster is known by the 64-bit hash of its name

    @classmethod
    def of(cls, factor: Factor, cluster: Factor) -> "Nesting":
        index, codes = LevelIndex.of(factor)
        cluster_index, cluster_codes = LevelIndex.of(cluster)
        of_rows = cluster_index.hashes[cluster_codes]
        of_levels = np.zeros(len(index), np.uint64)
        of_levels[codes] = of_rows
        return cls(np.array_equal(of_levels[codes], of_rows), index, of_levels)

    def merge(self, other: "Nesting") -> "Nesting":
        """The nesting in the rows of both, for which this one is used up."""
        self.nested &= other.nested
        if self.nested:
            known = len(self.index)
            codes = self.index.add(other.index)
            theirs = other.clusters[: len(codes)]
            shared = codes < known
            self.nested = np.array_equal(self.clusters[codes[shared]], theirs[shared])
            self.clusters = with_room(self.clusters, len(self.index))
            self.clusters[codes] = theirs
        return self
