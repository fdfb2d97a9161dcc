"""What every sandwich shares."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.distributions import StudentT
from linfit.numerics.linalg import Floats

Sums = TypeVar("Sums")

_UNSEEN = 1e4  # times the classical error: the floor along a direction of which the scores say nothing


@dataclass(frozen=True)
class Sandwich(ABC, Generic[Sums]):
    """T·M·Tᵀ, where T is the bread, and the meat M is the covariance of the summed scores w·r·XT."""

    estimate: Estimate
    classical: Covariance
    resolution: float  # the meat's root is only rounding below this share of its classical size
    corrected: bool  # for small samples. If not, it allows only for the degrees of freedom of absorbed effects

    @abstractmethod
    def map(self, block: Block) -> Sums: ...

    @abstractmethod
    def merge(self, first: Sums, second: Sums) -> Sums: ...

    @abstractmethod
    def uncertainty(self, sums: Sums) -> Uncertainty: ...

    def covariance(self, kind: str, meat_root: Floats, blind: Floats | None = None, df: float = math.inf) -> Covariance:
        """It has a floor if the meat is singular, or is `blind` to some whitened directions. `df` limits Student's."""
        bread = self.estimate.bread
        assert bread is not None
        values = np.linalg.svd(meat_root, compute_uv=False)
        floors = []
        if self.least_root and (len(values) < len(meat_root) or values.min(initial=np.inf) < self.least_root):
            floors.append(self.least_root * bread)
        if blind is not None and blind.size:
            floors.append(_UNSEEN * self._scale * bread @ blind)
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
        sigma = self.classical.sigma
        return 1.0 if math.isnan(sigma) else sigma
