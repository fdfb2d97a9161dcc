"""Solve the reduced equations for all columns at once, by conjugate residuals.

That is the form of conjugate gradients in which the residual never grows. It suits a singular system whose right
side is consistent only up to rounding, on which the usual form diverges once it has come close.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linfit.estimation.absorption.reduced import ReducedSystem
from linfit.numerics.linalg import Floats

# Residuals are measured as a share of their column's length. One that is acceptable is pursued while it still falls.
_TARGET = 1e-14
_ACCEPTABLE = 1e-11
_STALLED = 0.97

_DIAGONAL_ROUNDS = (4, 8, 20, 70, 200, 700, 2000, 7000)
_FACTORED_ITERATIONS = 500
_WELL_MIXED = 0.1  # a residual that shrinks to this share in each iteration needs no better preconditioner
_MOST_FORMING = 1e9  # multiplications
_MOST_FACTORING = 3e11
_DENSE_SPEED = 10  # how much faster the multiplications of an LU are than those of a sparse product
_PATIENCE = 10  # an iteration that is still slow is expected to need this many times the work done so far


@dataclass(frozen=True)
class Solution:
    effects: Floats
    converged: bool
    iterations: int


def solve(system: ReducedSystem, lengths: Floats) -> Solution:
    """Precondition by the diagonal, and by a sparse LU once that looks cheaper than going on.

    The diagonal is quick where levels are well mixed, which is just where the LU would be dense.
    """
    iteration = _Iteration(system, lengths)
    for steps in _DIAGONAL_ROUNDS:
        before = iteration.error.max()
        iteration.run(steps)
        if iteration.finished:
            break
        if iteration.error.max() > before * _WELL_MIXED**steps and _worth_factoring(system, iteration.count):
            iteration.precondition(system.factored())
            iteration.run(_FACTORED_ITERATIONS)
            break
    return Solution(iteration.effects * iteration.scale, iteration.verified(), iteration.count)


def _worth_factoring(system: ReducedSystem, iterations: int) -> bool:
    expected = _PATIENCE * iterations * system.entries * max(system.right.shape[1], 4)
    if system.forming_cost > min(expected, _MOST_FORMING):
        return False
    return system.factoring_cost <= min(_DENSE_SPEED * expected, _MOST_FACTORING)


class _Iteration:
    """Each step minimises Σ residual²/weight over the levels, for every column that is still active."""

    def __init__(self, system: ReducedSystem, lengths: Floats) -> None:
        self._system = system
        self.scale = np.where(lengths > 0, lengths, 1.0)
        self._residual = system.right / self.scale
        self.effects = np.zeros_like(self._residual)
        self.error = self._norms(self._residual)
        self.count = 0
        self.precondition(lambda residual: residual / system.weights)

    @property
    def finished(self) -> bool:
        return not self._active.any()

    def precondition(self, inverse: Callable[[Floats], Floats]) -> None:
        """Start afresh from the present effects, with this approximation to S⁻¹."""
        self._inverse = inverse
        self._active = self.error > _TARGET
        self._direction = np.zeros_like(self.effects)
        self._image = np.zeros_like(self.effects)  # S times the direction

    def run(self, steps: int) -> None:
        for _ in range(steps):
            if self.finished:
                return
            self._step()

    def verified(self) -> bool:
        """Whether the true residual is acceptable, for the one that the steps update can drift from it."""
        residual = self._system.right / self.scale - self._system.times(self.effects)
        return bool((self._norms(residual) <= _ACCEPTABLE).all())

    def _step(self) -> None:
        direction = self._inverse(self._residual * self._active)
        image = self._system.times(direction)
        overlap = self._projection(image, self._image)
        self._direction = direction - overlap * self._direction
        self._image = image - overlap * self._image
        step = self._projection(self._residual, self._image)
        error = self._norms(self._residual - step * self._image)
        self._active &= (error < _STALLED * self.error) | (self.error > _ACCEPTABLE)
        step *= self._active
        self.effects += step * self._direction
        self._residual -= step * self._image
        self.error = np.where(self._active, error, self.error)
        self._active &= self.error > _TARGET
        self.count += 1

    def _products(self, first: Floats, second: Floats) -> Floats:
        products: Floats = np.einsum("ij,ij->j", first / self._system.weights, second)
        return products

    def _norms(self, residual: Floats) -> Floats:
        return np.sqrt(self._products(residual, residual))

    def _projection(self, vectors: Floats, onto: Floats) -> Floats:
        """The multiple of each column of `onto` that is nearest to that of `vectors`."""
        squares = self._products(onto, onto)
        return self._products(vectors, onto) / np.where(squares > 0, squares, 1.0)
