"""Fitted coefficients, and what they imply for single rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.numerics.linalg import Floats, times


class Influence(NamedTuple):
    """For each row. Leverage and Cook's distance are NaN where they are undefined."""

    fitted: Floats
    residual: Floats
    leverage: Floats
    cooks_distance: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """The fit centred[0] + (x − centre)·centred[1:].

    Where the fit has a classical covariance, that is σ²·TTᵀ, and T is the `bread` of every sandwich too. A stack
    of estimates serves a block if it has one for each row.
    """

    centred: Floats
    centre: Floats
    sse: float
    count: int  # of observations
    low: Floats | None = None  # the rounding errors of `centred`, once it is refined
    bread: Floats | None = None  # T, with TTᵀ = (XᵀWX)⁻¹ for X = [1, x − centre]
    absorbed: int = 0  # the degrees of freedom that absorbed effects use

    @property
    def parameters(self) -> float:
        """How many were free. NaN if no such count is valid."""
        return math.nan if self.bread is None else self.bread.shape[-1] + self.absorbed

    @property
    def df(self) -> float:
        return self.count - self.parameters

    @property
    def sigma(self) -> Any:
        sigma: Any = np.sqrt(self.sse / np.where(self.df > 0, self.df, np.nan))
        return sigma if sigma.ndim else float(sigma)

    def predictor(self, x: Floats) -> Floats:
        result: Floats = self.centred[..., 0] + times(x - self.centre, self.centred[..., 1:, None])[:, 0]
        return result

    def fitted(self, block: Block) -> Floats:
        return self.predictor(block.x)

    def taken_out(self, block: Block) -> Floats | float:
        """What the offset and absorbed effects took from the target, and so from the fitted values."""
        return sum((each for each in (block.offset, block.absorbed_y) if each is not None), 0.0)

    def working_weights(self, block: Block) -> Floats:
        """The W of XᵀWX."""
        return block.weights

    def whitened(self, block: Block) -> Floats:
        """XT, whose columns are orthonormal under the working weights."""
        assert self.bread is not None
        x = block.x if block.projected is None else block.projected
        result: Floats = self.bread[..., 0, :] + times(x - self.centre, self.bread[..., 1:, :])
        return result

    def leverage(self, block: Block, whitened: Floats) -> Floats:
        """The diagonal of the matrix that takes y to the fitted values, leaving absorbed effects aside."""
        own = whitened if block.projected is None else self.whitened(replace(block, projected=None))
        shared = self.working_weights(block) * np.einsum("ij,ij->i", own, whitened)
        result: Floats = np.minimum(shared if block.counts is None else shared / block.counts, 1)
        return result

    def row_scores(self, block: Block) -> Floats:
        """How fast each row's loss falls as its linear predictor rises."""
        return block.weights * (block.y - self.fitted(block))

    def scores(self, block: Block, whitened: Floats) -> Floats:
        """The same for each whitened coefficient. At the optimum they sum to zero."""
        result: Floats = whitened * self.row_scores(block)[:, None]
        return result

    def pearson_residuals(self, block: Block, residual: Floats) -> Floats:
        """Residuals in units of their own standard deviation."""
        result: Floats = residual * np.sqrt(block.own_weights) / (self.sigma or math.nan)
        return result

    def deviance_residuals(self, block: Block) -> Floats | None:
        """Only a likelihood has them."""
        return None

    def influence(self, block: Block) -> Influence:
        """Cook's distance is e²h / (p(1 − h)²), for the Pearson residual e and the leverage h."""
        fitted = self.fitted(block)
        residual = block.y - fitted
        fitted = fitted + self.taken_out(block)
        if self.bread is None or self.absorbed or block.projected is not None:
            undefined = np.full(len(residual), np.nan)
            return Influence(fitted, residual, undefined, undefined)
        leverage = self.leverage(block, self.whitened(block))
        deleted = self.pearson_residuals(block, residual) / slack(leverage)
        return Influence(fitted, residual, leverage, deleted**2 * leverage / (self.parameters or math.nan))


def slack(leverage: Floats) -> Floats:
    """1 − h, or NaN for a row that is fitted exactly whatever its target."""
    return np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
