"""Least squares: the objective is a quadratic, which the summary determines."""

import math
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.certificate import Certificate
from linfit.objectives.losses.squared import Squared
from linfit.objectives.meter import set_up
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic_gap import QuadraticGap


class QuadraticProblem(Problem):
    """The mean loss is ½|matrix·w − target|², so f is (SSE + ridge·|u|²)/2Σw + lasso·|u|₁ in scaled units."""

    loss: Squared = Squared()

    def value(self, w: Floats) -> float:
        residual = self.residual(w)
        return float(0.5 * (residual @ residual + (self.ridge * w) @ w) + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        """The gradient of the smooth part of f."""
        return self.residual(w) @ self.matrix + self.ridge * w

    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        return self._gap.certify(w)

    def total_loss(self, w: Floats) -> float:
        return self.sse(w)

    def log_likelihood(self, w: Floats) -> float:
        return float(self.loss.log_likelihood(self.sse(w), self.summary))

    @set_up
    def gram(self) -> Floats:
        """matrixᵀ·matrix."""
        self._check_square_fits()
        return self.matrix.T @ self.matrix

    @cached_property
    def bread(self) -> Floats:
        """T such that σ²·TTᵀ is the covariance of the centred coefficients (the posterior's, under ridge)."""
        return self.coordinates.centred_change(self.inverse_factor) / math.sqrt(self.sse_unit)

    @cached_property
    def _gap(self) -> QuadraticGap:
        return QuadraticGap(self)
