"""What every sandwich shares."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.frozen import frozen
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.numerics.linalg import Floats

Sums = TypeVar("Sums")


@frozen
class Sandwich(ABC, Generic[Sums]):
    """T·M·Tᵀ, where T is the bread, and the meat M is the covariance of the summed scores w·r·XT."""

    estimate: Estimate
    classical: Covariance
    resolution: float  # the meat's root is only rounding below this share of its classical size

    @abstractmethod
    def map(self, block: Block) -> Sums: ...

    @abstractmethod
    def merge(self, first: Sums, second: Sums) -> Sums: ...

    @abstractmethod
    def uncertainty(self, sums: Sums) -> Uncertainty: ...

    def covariance(self, kind: str, meat_root: Floats) -> Covariance:
        """It has a floor if the scores vanish along some direction, as they do for an indicator of one cluster."""
        bread = self.estimate.bread
        assert bread is not None
        values = np.linalg.svd(meat_root, compute_uv=False)
        singular = len(values) < len(meat_root) or values.min(initial=np.inf) < self.least_root
        floor = self.least_root * bread if singular and self.least_root else None
        return replace(self.classical, kind=kind, root=bread @ meat_root, sandwich=True, floor=floor)

    @property
    def least_root(self) -> float:
        sigma = self.classical.sigma
        return self.resolution * (1.0 if math.isnan(sigma) else sigma)
