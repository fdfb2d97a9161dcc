"""The quadratic that matches an objective's smooth part at a point."""

from dataclasses import dataclass

from linfit.numerics.linalg import Floats


@dataclass(frozen=True)
class Expansion:
    """After a move d from w, the smooth part has changed by about zᵀUd + ½|Ud|².

    U is the `factor`, so UᵀU is the Hessian. It is a triangle unless the problem is singular. z is the
    `scaled_gradient`, so Uᵀz is the gradient.
    """

    w: Floats
    factor: Floats
    scaled_gradient: Floats

    @property
    def gradient(self) -> Floats:
        return self.scaled_gradient @ self.factor

    @property
    def hessian(self) -> Floats:
        return self.factor.T @ self.factor
