"""What every sandwich shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.numerics.linalg import Floats

Sums = TypeVar("Sums")


@dataclass(frozen=True)
class Sandwich(ABC, Generic[Sums]):
    """T·M·Tᵀ, where T is the bread, and the meat M is the covariance of the summed scores w·r·XT."""

    estimate: Estimate
    classical: Covariance

    @abstractmethod
    def map(self, block: Block) -> Sums: ...

    @abstractmethod
    def merge(self, first: Sums, second: Sums) -> Sums: ...

    @abstractmethod
    def uncertainty(self, sums: Sums) -> Uncertainty: ...

    def covariance(self, kind: str, meat_root: Floats) -> Covariance:
        assert self.estimate.bread is not None
        return replace(self.classical, kind=kind, root=self.estimate.bread @ meat_root, sandwich=True)
