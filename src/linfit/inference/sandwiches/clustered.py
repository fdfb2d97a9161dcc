"""Errors that allow any correlation among rows that share a cluster, of one column or of either of two."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.block import Block
from linfit.design.columns import factors_of
from linfit.errors import DataError, quoted
from linfit.estimation.absorption.nesting import Nesting
from linfit.estimation.basis import Basis
from linfit.estimation.estimate import Estimate
from linfit.estimation.group_fit import GroupFit
from linfit.frozen import frozen
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.distributions import StudentT
from linfit.inference.sandwiches.base import Sandwich
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats, square_root, triangle
from linfit.reading.column import Column
from linfit.reading.doubtful_levels import check_spellings
from linfit.summary.level_sums import LevelSums

_FEW_CLUSTERS = 30


class Sums(NamedTuple):
    scores: list[LevelSums]  # for each cluster column, and then for their combinations
    nestings: list[Nesting]  # for each absorbed factor in doubt and each cluster column


@frozen
class Clustered(Sandwich[Sums]):
    """The meat is Σ ssᵀ over the sums s of each cluster's scores. Two columns add theirs, less that of their pairs.

    It is multiplied by G/(G − 1), and under least squares by (n − 1)/(n − K). As in fixest, K counts the
    coefficients and the absorbed effects, except those of a factor that is nested in the clusters.
    """

    kinds: tuple[Column, ...]  # of the cluster columns
    basis: Basis
    levels: dict[tuple[str, ...], int]  # how many each absorbed factor has

    @classmethod
    def of(cls, fit: GroupFit, estimate: Estimate, classical: Covariance, resolution: float) -> "Clustered":
        design = fit.terms.data.design
        sizes = fit.absorption.effects.sizes if fit.absorption else []
        return cls(
            estimate,
            classical,
            resolution,
            tuple(design.columns[name] for name in design.clusters),
            fit.terms.basis,
            dict(zip(design.absorbed, sizes, strict=True)),
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.kinds)

    def map(self, block: Block) -> Sums:
        scores = np.asfortranarray(self.estimate.scores(block, self.estimate.whitened(block)))
        groupings = [(name,) for name in self.columns] + ([self.columns] if len(self.columns) > 1 else [])
        sums = [LevelSums.of(factor, scores) for factor in factors_of(block.levels, groupings)]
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
        notes = list(self._notes(counts))
        for column, scores in zip(self.kinds, sums.scores, strict=False):
            check_spellings(column, scores.index.name_arrays[0])
        inflation = clusters / (clusters - 1)
        distribution = self.classical.distribution
        if isinstance(distribution, StudentT):
            inflation *= (self.estimate.count - 1) / (self.estimate.df + self._nested_parameters(sums))
            distribution = StudentT(clusters - 1)
        root, repaired = self._meat_root([triangle(each.sums).T for each in sums.scores])
        if repaired:
            notes.append(
                warning(
                    "the two-way clustered covariance is not positive definite, so its negative eigenvalues were set "
                    "to 0, as in fixest. Distrust small errors, or cluster by the column with fewer clusters."
                )
            )
        covariance = self.covariance("cluster", root * math.sqrt(inflation))
        return Uncertainty(replace(covariance, distribution=distribution, repaired=repaired), notes, counts)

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

    def _meat_root(self, roots: list[Floats]) -> tuple[Floats, bool]:
        """Also whether the covariance had negative eigenvalues, which are dropped in the coefficients' own units."""
        if len(roots) == 1:
            return roots[0], False
        first, second, both = (root @ root.T for root in roots)
        meat = first + second - both
        if np.linalg.eigvalsh(meat)[0] >= -(self.least_root**2):
            return square_root(meat), False
        assert self.estimate.bread is not None
        bread = self.basis.coefficients(self.estimate.bread)[-len(meat) :]
        root: Floats = np.linalg.solve(bread, square_root(bread @ meat @ bread.T))
        return root, True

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
