"""Errors that allow any correlation among the rows of a cluster."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linfit import limits
from linfit.design.block import Block
from linfit.errors import DataError
from linfit.inference.covariance import Uncertainty
from linfit.inference.distributions import StudentT
from linfit.inference.sandwiches.base import Sandwich
from linfit.notes import warning
from linfit.numerics.linalg import Floats, triangle

_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Clustered(Sandwich[dict[str, Floats]]):
    """The meat is Σ sₖsₖᵀ over the sums of each cluster's scores, times G/(G − 1)·(n − 1)/(n − p)."""

    columns: tuple[str, ...]

    def map(self, block: Block) -> dict[str, Floats]:
        clusters = block.levels[self.columns[0]]
        order = clusters.codes.argsort(kind="stable")
        found, starts = np.unique(clusters.codes[order], return_index=True)
        sums = np.add.reduceat(self.estimate.scores(block, self.estimate.whitened(block))[order], starts)
        return {clusters.names[code]: row.copy() for code, row in zip(found.tolist(), sums, strict=True)}

    def merge(self, first: dict[str, Floats], second: dict[str, Floats]) -> dict[str, Floats]:
        for name, row in second.items():
            if first.setdefault(name, row) is not row:
                first[name] = first[name] + row
        if len(first) * (len(self.estimate.centred) + 30) > limits.GROUP_CELLS:
            raise DataError(
                f"{len(first):,} clusters are past the limit. If rows are their own clusters, use --se hc1."
            )
        return first

    def uncertainty(self, sums: dict[str, Floats]) -> Uncertainty:
        clusters = len(sums)
        if clusters < 2:
            return Uncertainty(
                None, [warning("clustered errors are undefined, because all rows lie in one cluster.")], 1
            )
        inflation = clusters / (clusters - 1) * (self.estimate.count - 1) / self.estimate.df
        covariance = self.covariance("cluster", triangle(np.array(list(sums.values()))).T * math.sqrt(inflation))
        notes = []
        if clusters < _FEW_CLUSTERS:
            notes.append(
                warning(f"only {clusters} clusters: with under {_FEW_CLUSTERS}, clustered errors run too small.")
            )
        return Uncertainty(replace(covariance, distribution=StudentT(clusters - 1)), notes, clusters)
