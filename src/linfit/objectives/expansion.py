"""The quadratic that matches an objective's smooth part at a point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, triangle


@dataclass(frozen=True)
class Expansion:
    """After a move d from w, the smooth part has changed by about zᵀAd + ½|Ad|², and by the change in ½ Σ ridge·w².

    A is the `matrix` and z the `scaled_gradient`. A is a triangle that holds the ridge too, unless the problem is
    singular or has more terms than rows. Only in that last case is a `ridge` kept apart.
    """

    w: Floats
    matrix: Floats
    scaled_gradient: Floats
    ridge: Floats | None = None

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.matrix).all())

    @property
    def is_invertible_triangle(self) -> bool:
        return self.ridge is None and len(self.matrix) == len(self.w) and bool(self.matrix.diagonal().all())

    @property
    def diagonal(self) -> Floats:
        """What the Hessian has beyond AᵀA."""
        return np.zeros(len(self.w)) if self.ridge is None else self.ridge

    @cached_property
    def gradient(self) -> Floats:
        return self.scaled_gradient @ self.matrix + self.diagonal * self.w

    @cached_property
    def factor(self) -> Floats:
        """U such that UᵀU is the Hessian."""
        return self.matrix if self.ridge is None else triangle(np.vstack([self.matrix, np.diag(np.sqrt(self.ridge))]))

    @property
    def hessian(self) -> Floats:
        return self.matrix.T @ self.matrix + np.diag(self.diagonal)

    def curvature_along(self, move: Floats) -> float:
        image = self.matrix @ move
        return float(image @ image + (self.diagonal * move) @ move)
