"""Ridge and lasso penalties, and the units in which they measure each slope."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.numerics.linalg import Floats, Mask
from linfit.summary.rank import DEPENDENT
from linfit.summary.summary import Summary


@dataclass(frozen=True)
class Penalty:
    """ridge·|u|₂² / 2n + lasso·|u|₁, where u is the slopes times their `units`."""

    ridge: float = 0.0
    lasso: float = 0.0
    standardize: bool = True
    exempt: Mask | None = None

    def with_strength(self, name: str, strength: float) -> "Penalty":
        """The same, with another "lasso" or "ridge"."""
        return replace(self, lasso=strength) if name == "lasso" else replace(self, ridge=strength)

    def units(self, mean: Floats, deviation: Floats) -> Floats:
        """Each column's standard deviation, or 1 without standardising, or 0 if it is exempt."""
        units = np.ones_like(mean)
        if self.standardize:  # a constant column, kept when there is no intercept, counts by its size
            units = np.where(deviation > DEPENDENT * np.abs(mean), deviation, np.abs(mean))
        return units if self.exempt is None else np.where(self.exempt, 0.0, units)

    def units_of(self, summary: Summary) -> Floats:
        return self.units(summary.mean[:-1], summary.deviation[:-1])
