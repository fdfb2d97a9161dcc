"""The extreme eigenvalues of a Hessian, from its factor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.numerics.row_space import RowSpace
from linfit.numerics.stacks import take

_PADDING = 0.1
_NULL = 1e-12  # singular values below this share of the largest belong to flat directions
_RESOLVED = 1e-6  # an eigenvalue of UᵀU above this share of the largest has ten good digits
_LANCZOS_TOLERANCE = 1e-7  # of an eigenvector. Its eigenvalue has about twice the digits


class Eigenpair(NamedTuple):
    value: float
    direction: Floats


@dataclass(frozen=True)
class Spectrum:
    """L and μ. If the Hessian is singular, μ is its least eigenvalue that is not zero."""

    largest: float
    least: float

    @classmethod
    def of(cls, factor: Floats, inverse: Floats | None) -> "Spectrum":
        """Of UᵀU, given U and, if it exists, U⁻¹. A tiny μ comes from U⁻¹, where it is the largest."""
        if not factor.any():
            return cls(1.0, 1.0)
        if inverse is None:
            values = np.linalg.svd(factor.T, compute_uv=False)  # a tall matrix is quicker than a wide one
            return cls(float(values[0] ** 2), float(values[values > _NULL * values[0]][-1] ** 2))
        eigenvalues: Any = np.linalg.eigvalsh(factor.mT @ factor)
        least, largest = eigenvalues[..., 0], eigenvalues[..., -1]
        if not (resolved := least > _RESOLVED * largest).all():
            size = np.abs(inverse).max(axis=(-2, -1))
            unit = inverse / size[..., None, None]
            least = np.where(resolved, least, 1 / np.linalg.eigvalsh(unit.mT @ unit)[..., -1] / size / size)
        return take(cls(largest, least), ())

    @classmethod
    def of_wide(cls, matrix: Floats, ridge: Floats) -> "Spectrum":
        """Of AᵀA + diag(ridge), where A has more columns than rows, without forming it."""
        return cls(steepest(matrix, ridge).value, flattest(matrix, ridge).value)

    @property
    def condition(self) -> float:
        return self.largest / self.least if np.all(self.least) else math.inf

    @property
    def padded(self) -> "Spectrum":
        """With L a tenth further from μ. Steps tuned for it are 5% slower, and do not ring across a valley."""
        return Spectrum(self.largest + _PADDING * (self.largest - self.least), self.least)

    @property
    def plain_rate(self) -> float:
        """((κ − 1)/(κ + 1))²: how the gap shrinks each iteration under the best constant step."""
        return (1 - 2 / (self.condition + 1)) ** 2

    @property
    def accelerated_rate(self) -> float:
        """((√κ − 1)/(√κ + 1))²: the same for tuned momentum, and the bound for conjugate gradients."""
        rate: float = (1 - 2 / (self.condition**0.5 + 1)) ** 2
        return rate


def steepest(matrix: Floats, ridge: Floats) -> Eigenpair:
    """The largest eigenvalue of AᵀA + diag(ridge)."""
    return _largest(lambda v: (matrix @ v) @ matrix + ridge * v, len(ridge))


def flattest(matrix: Floats, ridge: Floats) -> Eigenpair:
    """The least eigenvalue of AᵀA + diag(ridge), which must not be singular."""
    value, direction = _largest(RowSpace.of(matrix, ridge).solve, len(ridge))
    return Eigenpair(1 / value, direction)


def _largest(times: Callable[[Floats], Floats], size: int) -> Eigenpair:
    """By Lanczos's method, of a positive definite matrix that is known only by its products."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.random.default_rng(0).standard_normal(size)
    unit = float(np.abs(times(start)).max())  # keeps the squares of extreme eigenvalues in range
    operator = LinearOperator((size, size), lambda v: times(v) / unit, dtype=float)
    values, vectors = eigsh(operator, 1, v0=start, tol=_LANCZOS_TOLERANCE)
    return Eigenpair(float(values[0]) * unit, vectors[:, 0])
