"""Errors that allow any correlation among rows that share a cluster, of one column or of either of two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.blocks import Block
from linfit.design.columns import factors_of
from linfit.errors import DataError, Note, listed, quoted, warning
from linfit.inference.sandwich import Sandwich
from linfit.inference.wald import Covariance, Estimates, Uncertainty
from linfit.numerics.linalg import Floats, Mask, lengths, square_root, triangle
from linfit.reading.column import Column
from linfit.reading.doubtful_levels import check_spellings
from linfit.summary.levels import Factor, Hashes, LevelIndex, LevelSums, with_room

_FEW_CLUSTERS = 30
_FEW_EFFECTIVE = 8  # clusters that identify a term
_DOMINANT = 0.4  # of a term's variation, from which one cluster may be all that identifies it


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


class Sums(NamedTuple):
    # For each cluster column: the scores, then the shares of each slope's own variation. For their pairs: the scores.
    scores: list[LevelSums]
    nestings: list[Nesting]  # for each absorbed factor in doubt and each cluster column


@dataclass(frozen=True)
class Clustered(Sandwich[Sums]):
    """The meat is Σ ssᵀ over the sums s of each cluster's scores. Two columns add theirs, less that of their pairs.

    It is multiplied by G/(G − 1), and unless `by_clusters_alone` by (n − 1)/(n − K). As in fixest, K counts
    the coefficients and the absorbed effects, except those of a factor that is nested in the clusters.
    """

    kinds: tuple[Column, ...]  # of the cluster columns
    names: Sequence[str]  # of the slopes; none if their leverage is of no interest
    levels: dict[tuple[str, ...], int]  # how many each absorbed factor has
    by_clusters_alone: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.kinds)

    def map(self, block: Block) -> Sums:
        whitened = self.estimate.whitened(block)
        scores = np.asfortranarray(self.estimate.scores(block, whitened))
        assert self.estimate.bread is not None
        slopes = self.estimate.bread[1 : 1 + len(self.names)]
        shares = np.square(slopes / lengths(slopes, axis=1)[:, None] @ whitened.T) * self.estimate.working_weights(
            block
        )
        sums = [LevelSums.of([block.levels[name]], np.vstack([scores.T, shares]).T) for name in self.columns]
        if len(sums) > 1:
            sums.append(LevelSums.of([block.levels[name] for name in self.columns], scores))
        doubtful = factors_of(block.levels, self._doubtful)
        return Sums(sums, [Nesting.of(factor, [block.levels[name]]) for factor in doubtful for name in self.columns])

    def merge(self, first: Sums, second: Sums) -> Sums:
        scores = [mine.merge(theirs) for mine, theirs in zip(first.scores, second.scores, strict=True)]
        clusters = sum(len(each.index) for each in scores)
        if clusters * (len(self.estimate.centred) + 5) > limits.GROUP_CELLS:
            raise DataError(f"{clusters:,} clusters are past the limit. If rows are their own clusters, use --se hc1.")
        return Sums(scores, [mine.merge(theirs) for mine, theirs in zip(first.nestings, second.nestings, strict=True)])

    def uncertainty(self, sums: Sums) -> Uncertainty:
        counts = {name: len(each.index) for name, each in zip(self.columns, sums.scores, strict=False)}
        fewest = min(counts, key=counts.__getitem__)
        clusters = counts[fewest]
        if clusters < 2:
            text = f"clustered errors are undefined, because all rows lie in one cluster of {quoted(fewest)}."
            return Uncertainty(None, [warning(text)], counts)
        for column, scores in zip(self.kinds, sums.scores, strict=False):
            check_spellings(column, scores.index.name_arrays[0])
        roots = [triangle(each.sums[:, : self._size]).T for each in sums.scores]
        blind = np.hstack(list(map(self.unseen, roots, counts.values())))
        root, repaired = (roots[0], False) if len(roots) == 1 else self._two_way_root(roots)
        inflation = self.inflation(clusters, self._nested_parameters(sums))
        if self.corrected and self.by_clusters_alone:
            inflation = clusters / (clusters - 1)
        covariance = self.covariance("cluster", root * math.sqrt(inflation), blind, df=clusters - 1)
        notes = [*self._notes(counts), *self._leverage_notes(sums, covariance)]
        if repaired:
            notes.append(
                warning(
                    "the two-way clustered covariance is not positive definite, so its negative part was set to 0. "
                    "Distrust small errors, or cluster by the column with fewer clusters."
                )
            )
        return Uncertainty(covariance, notes, counts, repaired=repaired)

    def dominant(self, sums: Sums) -> list[tuple[str, str]]:
        """The column and the name of each cluster that holds much of some slope that has an error, the most first."""
        covariance = self.uncertainty(sums).covariance if self._has_dominant(sums) else None
        if covariance is None:
            return []
        found = []
        for name, each in zip(self.columns, sums.scores, strict=False):
            shares = each.sums[:, self._size :][:, self._has_error(covariance)].max(axis=1, initial=0)
            names = each.index.name_arrays[0]
            found += [
                (-shares[code], name, names[code].as_py()) for code in np.flatnonzero(shares > _DOMINANT).tolist()
            ]
        return [(name, level) for _, name, level in sorted(found)]

    def is_singular(self, sums: Sums) -> bool:
        """Whether the meat of some column is."""
        scores = [each.sums[:, : self._size] for each in sums.scores[: len(self.columns)]]
        return any(
            len(each) <= self._size or np.linalg.svd(each, compute_uv=False).min(initial=np.inf) < self.least_root
            for each in scores
        )

    def _has_dominant(self, sums: Sums) -> bool:
        return any(each.sums[:, self._size :].max(initial=0) > _DOMINANT for each in sums.scores)

    @property
    def _size(self) -> int:
        return int(self.estimate.parameters - self.estimate.absorbed)

    def _has_error(self, covariance: Covariance) -> Mask:
        return ~np.isnan(Estimates(self.estimate.centred, covariance).std_errors[1 : 1 + len(self.names)])

    def _leverage_notes(self, sums: Sums, covariance: Covariance) -> Iterator[Note]:
        """Clusters with the shares s of a slope's variation count as 1/Σs² of equal share."""
        for column, each in zip(self.columns, sums.scores, strict=False):
            effective = lengths(each.sums[:, self._size :]) ** -2
            few = (effective < min(_FEW_EFFECTIVE, len(each.index) / 4)) & self._has_error(covariance)
            if few.any():
                names = listed(
                    f"{quoted(self.names[j])} (about {effective[j]:.0f})" for j in np.flatnonzero(few).tolist()
                )
                yield warning(
                    f"only a few clusters of {quoted(column)} identify {names}, so such errors run too small."
                )

    def _two_way_root(self, roots: list[Floats]) -> tuple[Floats, bool]:
        """Also whether the meat had negative eigenvalues. It is on whitened columns, so units cannot matter."""
        first, second, both = (root @ root.T for root in roots)
        meat = first + second - both
        return square_root(meat), bool(np.linalg.eigvalsh(meat)[0] < -(self.least_root**2))

    @property
    def _doubtful(self) -> list[tuple[str, ...]]:
        """The absorbed factors whose nesting the rows must show. fixest looks only if some cluster is not absorbed."""
        if all((name,) in self.levels for name in self.columns):
            return []
        return [factor for factor in self.levels if not set(factor) & set(self.columns)]

    def _nested_parameters(self, sums: Sums) -> int:
        found = np.reshape([each.nested for each in sums.nestings], (-1, len(self.columns))).sum(axis=1)
        nested = [factor for factor in self.levels if set(factor) & set(self.columns)]
        nested += [factor for factor, inside in zip(self._doubtful, found, strict=True) if inside]
        return min(sum(self.levels[factor] - 1 for factor in nested), max(self.estimate.absorbed - 1, 0))

    def _notes(self, counts: dict[str, int]) -> Iterator[Note]:
        for name, clusters in counts.items():
            if clusters == self.estimate.count:
                yield warning(
                    f"every cluster of {quoted(name)} is one row, so it allows for no correlation, like --se hc1."
                )
            elif clusters < _FEW_CLUSTERS:
                yield warning(
                    f"only {clusters} clusters of {quoted(name)}: "
                    f"with under {_FEW_CLUSTERS}, clustered errors run too small."
                )
