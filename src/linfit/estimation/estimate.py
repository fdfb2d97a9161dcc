"""A fitted line with its uncertainty, and what it implies for single rows."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.design.block import Block
from linfit.numerics.linalg import Floats


@dataclass
class Estimate:
    line: Floats
    centre: Floats
    sse: float
    low: Floats | None = None  # the line's rounding errors, once it is refined
    unit: Floats | None = None  # T, with TTᵀ = (XᵀWX)⁻¹ for X = [1, x − centre]
    factor: Floats | None = None  # F, with FFᵀ the line's covariance; None if none is valid
    sigma: float = math.nan
    df: float = math.nan  # of t distributions; infinite for normal ones

    def use_classical_errors(self, unit: Floats, count: int) -> None:
        """σ²(XᵀWX)⁻¹, with σ² = SSE/df."""
        self.unit, self.df = unit, count - unit.shape[1]
        self.sigma = math.sqrt(self.sse / self.df) if self.df > 0 else math.nan
        self.factor = self.sigma * unit if self.df > 0 else None

    def fitted(self, x: Floats) -> Floats:
        result: Floats = self.line[0] + (x - self.centre) @ self.line[1:]
        return result

    def whitened(self, x: Floats) -> Floats:
        """XT, whose squared row lengths times the weights are the leverages."""
        assert self.unit is not None
        result: Floats = self.unit[0] + (x - self.centre) @ self.unit[1:]
        return result

    def influence(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """Residuals r, leverages h, and Cook's distances w·r²·h / (p·σ²·(1 − h)²). NaN where undefined."""
        residual = block.y - self.fitted(block.x)
        if self.unit is None:
            return residual, np.full(len(residual), np.nan), np.full(len(residual), np.nan)
        rows = self.whitened(block.x)
        leverage = np.minimum(block.weights * np.einsum("ij,ij->i", rows, rows), 1)
        spread = rows.shape[1] * self.sigma**2 or math.nan
        return residual, leverage, block.weights * (residual / slack(leverage)) ** 2 * leverage / spread


def slack(leverage: Floats) -> Floats:
    """1 − h, or NaN for a row that is fitted exactly whatever its target."""
    return np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
