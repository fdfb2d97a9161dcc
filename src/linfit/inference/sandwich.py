"""Covariances that are estimated from the rows' scores: what all share, and HC0 to HC3."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from linfit.design.blocks import Block
from linfit.errors import warning
from linfit.estimation.estimate import Estimate, slack
from linfit.inference.distributions import StudentT
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import Floats, lengths, square_root

_UNSEEN = 1e4  # times the classical error: the floor along a direction of which the scores say nothing
_TELLING = 0.1  # leverage beside absorbed effects, from which a residual of zero is no accident
_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}
Sums = TypeVar("Sums")


@dataclass(frozen=True)
class Sandwich(ABC, Generic[Sums]):
    """T·M·Tᵀ, where T is the bread, and the meat M is the covariance of the summed scores w·r·XT."""

    estimate: Estimate
    classical: Covariance
    resolution: float  # the meat's root is only rounding below this share of its classical size
    corrected: bool  # for small samples. If not, it allows only for the degrees of freedom of absorbed effects
    blind: tuple[Floats, ...] = field(default=(), kw_only=True)  # whitened directions that a search found it cannot see

    @abstractmethod
    def map(self, block: Block) -> Sums: ...

    @abstractmethod
    def merge(self, first: Sums, second: Sums) -> Sums: ...

    @abstractmethod
    def uncertainty(self, sums: Sums) -> Uncertainty: ...

    def covariance(self, kind: str, meat_root: Floats, blind: Floats, df: float = math.inf) -> Covariance:
        """It has a floor if the meat is singular, or is `blind` to some whitened directions. `df` limits Student's."""
        bread = self.estimate.bread
        assert bread is not None
        values = np.linalg.svd(meat_root, compute_uv=False)
        floors = []
        if self.least_root and (len(values) < len(meat_root) or values.min(initial=np.inf) < self.least_root):
            floors.append(self.least_root * bread)
        if (unseen := np.hstack([*self.blind, blind])).size:
            floors.append(_UNSEEN * self._scale * bread @ unseen)
        distribution = self.classical.distribution
        return replace(
            self.classical,
            kind=kind,
            root=bread @ meat_root,
            distribution=StudentT(min(df, distribution.df)) if isinstance(distribution, StudentT) else distribution,
            sandwich=True,
            floor=np.hstack(floors) if floors else None,
        )

    def unseen(self, meat_root: Floats, sums: int) -> Floats:
        """The directions in which so many sums of scores are all zero by construction, and not for want of sums.

        A term that only one of them holds is such a direction: the fit makes that sum's score zero.
        """
        directions, values, _ = np.linalg.svd(meat_root)
        rank = int((values >= self.least_root).sum())
        return directions[:, rank if rank < sums - 1 else len(directions) :]

    def inflation(self, sums: int, nested: int = 0) -> float:
        """sums/(sums − 1)·(n − 1)/(n − K), where K leaves out the `nested` absorbed effects."""
        count = self.estimate.count
        if not self.corrected:
            return count / (count - max(self.estimate.absorbed - nested - 1, 0))
        return sums / (sums - 1) * (count - 1) / (self.estimate.df + nested)

    @property
    def least_root(self) -> float:
        return self.resolution * self._scale

    @property
    def _scale(self) -> float:
        sigma = self.estimate.sigma
        return 1.0 if math.isnan(sigma) else sigma


@dataclass(frozen=True)
class Heteroskedastic(Sandwich[Floats]):
    """The meat is Σ sᵢsᵢᵀ, with each score divided by a power of 1 − hᵢ."""

    kind: str

    def map(self, block: Block) -> Floats:
        """The meat, and the sum of the projections on the directions that single rows determine."""
        whitened = self.estimate.whitened(block)
        scores, left = adjusted_scores(self.estimate, self.kind, block, whitened)
        is_alone = np.isnan(left)
        if self.estimate.absorbed:  # which hold the rest of its leverage
            is_alone |= (left < 1 - _TELLING) & (lengths(scores, axis=1) < self.least_root)
        alone = whitened[is_alone]
        alone /= lengths(alone, axis=1)[:, None]
        return np.array([scores.T @ scores, alone.T @ alone])

    def root(self, meat: Floats) -> Floats:
        inflation = self.inflation(self.estimate.count) if self.kind == "hc1" else 1
        return square_root(np.expand_dims(inflation, (-2, -1)) * meat)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def uncertainty(self, sums: Floats) -> Uncertainty:
        if not np.isfinite(sums).all():
            text = f"{self.kind} errors are undefined, because a row has leverage 1. Use --se hc1."
            return Uncertainty(None, [warning(text)])
        return Uncertainty(self.covariance(self.kind, self.root(sums[0]), self.lone_rows(sums)))

    @staticmethod
    def lone_rows(sums: Floats) -> Floats:
        """The directions that single rows determine."""
        shares, directions = np.linalg.eigh(sums[1])
        found: Floats = directions[:, shares > 1e-3]
        return found


def adjusted_scores(estimate: Estimate, kind: str, block: Block, whitened: Floats) -> tuple[Floats, Floats]:
    """Also each row's 1 − h."""
    scores = estimate.scores(block, whitened)
    left = slack(estimate.leverage(block, whitened))
    if block.counts is not None:  # f equal scores have squares that sum to that of their sum over f
        scores /= np.sqrt(block.counts)[:, None]
    if power := _POWERS[kind]:
        scores /= left[:, None] ** power
    return scores, left
