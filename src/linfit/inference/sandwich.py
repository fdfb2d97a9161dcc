"""Covariances that allow unequal variance (HC0 to HC3) or correlation within clusters."""

import math
from dataclasses import dataclass

import numpy as np

from linfit import limits
from linfit.design.block import Block
from linfit.errors import Caution, DataError
from linfit.estimation.estimate import Estimate, slack
from linfit.numerics.linalg import Floats, square_root, triangle

_FEW_CLUSTERS = 30
_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@dataclass(frozen=True)
class Heteroskedastic:
    """T(Σ sᵢsᵢᵀ)Tᵀ with scores sᵢ = wᵢrᵢ·(XT)ᵢ / (1 − hᵢ)ᵏ. In these coordinates the bread is I."""

    estimate: Estimate
    kind: str

    def map(self, block: Block) -> Floats:
        rows = self.estimate.whitened(block.x)
        pull = block.weights * (block.y - self.estimate.fitted(block.x))
        if power := _POWERS[self.kind]:
            pull /= slack(block.weights * np.einsum("ij,ij->i", rows, rows)) ** power
        scores = rows * pull[:, None]
        return scores.T @ scores

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def apply(self, meat: Floats, count: int) -> list[str]:
        estimate = self.estimate
        assert estimate.unit is not None
        if not np.isfinite(meat).all():
            estimate.factor = None
            return [Caution(f"{self.kind} errors are undefined, because a row has leverage 1. Use --se hc1.")]
        inflation = count / estimate.df if self.kind == "hc1" else 1
        estimate.factor = estimate.unit @ square_root(inflation * meat)
        return []


@dataclass(frozen=True)
class Clustered:
    """The same with scores summed in each cluster, times G/(G − 1)·(n − 1)/(n − p)."""

    estimate: Estimate

    def map(self, block: Block) -> dict[str, Floats]:
        assert block.clusters is not None
        codes, names = block.clusters
        pull = block.weights * (block.y - self.estimate.fitted(block.x))
        order = codes.argsort(kind="stable")
        found, starts = np.unique(codes[order], return_index=True)
        sums = np.add.reduceat((self.estimate.whitened(block.x) * pull[:, None])[order], starts)
        return {names[code]: row.copy() for code, row in zip(found.tolist(), sums, strict=True)}

    def merge(self, first: dict[str, Floats], second: dict[str, Floats]) -> dict[str, Floats]:
        for name, row in second.items():
            if first.setdefault(name, row) is not row:
                first[name] = first[name] + row
        if len(first) * (len(self.estimate.line) + 30) > limits.GROUP_CELLS:
            raise DataError(
                f"{len(first):,} clusters are past the limit. If rows are their own clusters, use --se hc1."
            )
        return first

    def apply(self, sums: dict[str, Floats], count: int) -> list[str]:
        estimate, clusters = self.estimate, len(sums)
        assert estimate.unit is not None
        if clusters < 2:
            estimate.factor = None
            return [Caution("clustered errors are undefined, because all rows lie in one cluster.")]
        inflation = clusters / (clusters - 1) * (count - 1) / estimate.df
        estimate.factor = estimate.unit @ triangle(np.array(list(sums.values()))).T * math.sqrt(inflation)
        estimate.df = clusters - 1
        if clusters < _FEW_CLUSTERS:
            return [Caution(f"only {clusters} clusters: with under {_FEW_CLUSTERS}, clustered errors run too small.")]
        return []
