"""Solve the reduced equations for all columns at once, by conjugate residuals.

That is the form of conjugate gradients in which the residual never grows. It suits a singular system whose right
side is consistent only up to rounding, on which the usual form diverges once it has come close.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linfit.estimation.absorption.reduced import ReducedSystem
from linfit.numerics.linalg import Floats, Mask

# Residuals are measured as a share of their column's length. One that is acceptable is pursued while it still falls.
_TARGET = 1e-13
_ACCEPTABLE = 1e-11
_STALLED = 0.99
_NULL = 1e-12  # a direction that S shrinks to this share is one of its null space, blurred by rounding
_LEAST_DIAGONAL = 1e-3  # of a level's weight; S has a zero for a firm that nobody leaves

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


def solve(system: ReducedSystem, right: Floats, lengths: Floats) -> Solution:
    """Precondition by the diagonal, and by a sparse LU once that looks cheaper than going on.

    The diagonal is quick where levels are well mixed, which is just where the LU would be dense.
    """
    iteration = _Iteration(system, right, lengths)
    for steps in _DIAGONAL_ROUNDS:
        before = iteration.error.max()
        iteration.run(steps)
        if iteration.finished:
            break
        if iteration.error.max() <= before * _WELL_MIXED**steps:
            continue
        expected_cost = _PATIENCE * iteration.count * system.entries * max(len(lengths), 4)
        if system.forming_cost > min(expected_cost, _MOST_FORMING):
            continue
        if system.factoring_cost <= min(_DENSE_SPEED * expected_cost, _MOST_FACTORING):
            iteration.use_factors()
            iteration.run(_FACTORED_ITERATIONS)
            break
        iteration.use_complement()
    return Solution(iteration.effects * iteration.scale, iteration.verified(), iteration.count)


class _Iteration:
    """Each step minimises Σ residual²/diagonal over the levels, for every column that is still active."""

    def __init__(self, system: ReducedSystem, right: Floats, lengths: Floats) -> None:
        self.scale = np.where(lengths > 0, lengths, 1.0)
        self.effects = np.zeros_like(right)
        self.count = 0
        self._system = system
        self._acceptable = max(_ACCEPTABLE, system.rounding)
        self._right = right / self.scale
        self._residual = self._right.copy()
        self._times: Callable[[Floats], Floats] = system.times
        self._diagonal = system.weights
        self._inverse: Callable[[Floats], Floats] | None = None  # from the LU
        self._target = _TARGET
        self._restart()

    @property
    def finished(self) -> bool:
        return not self._active.any()

    def use_complement(self) -> None:
        """Go on with the diagonal of S itself, which is far from the levels' weights where few workers move."""
        system = self._system
        if self._diagonal is not system.weights:
            return
        self._diagonal = system.complement.diagonal()[:, None] + _LEAST_DIAGONAL * system.weights
        if system.complement.nnz < 2 * system.entries:
            self._times = system.complement.dot
        self._restart()

    def use_factors(self) -> None:
        """Go on with the LU, and to the last digit, since a small residual hides much where S is ill-conditioned."""
        self._diagonal = self._system.weights
        self._inverse = self._system.factored
        self._target = _TARGET / 1000
        self._restart()

    def run(self, steps: int) -> None:
        for _ in range(steps):
            if self.finished:
                return
            self._step()

    def verified(self) -> bool:
        """Whether the true residual is acceptable, for the one that the steps update can drift from it."""
        residual = self._right - self._system.times(self.effects)
        return bool((self._size(residual) <= self._acceptable).all())

    def _restart(self) -> None:
        self.error = self._size(self._residual)
        self._active = self.error > self._target
        self._direction = np.zeros_like(self.effects)
        self._image = np.zeros_like(self.effects)  # S times the direction

    def _step(self) -> None:
        residual = self._residual * self._active
        direction = self._inverse(residual) if self._inverse else residual / self._diagonal
        image = self._times(direction)
        overlap = self._projection(image, self._image)
        self._direction = direction - overlap * self._direction
        self._image = image - overlap * self._image
        step = self._projection(self._residual, self._image)
        if (acceptable := self.error <= self._acceptable).any():
            self._active &= ~acceptable | self._progresses(step)
        step *= self._active
        self.effects += step * self._direction
        self._residual -= step * self._image
        self.error = self._size(self._residual)
        self._active &= self.error > self._target
        self.count += 1

    def _progresses(self, step: Floats) -> Mask:
        """Whether the step does more than chase rounding errors."""
        before = self._products(self._residual, self._residual)
        gain = step**2 * self._products(self._image, self._image)
        null = self._size(self._image) <= _NULL * self._size(self._system.weights * self._direction)
        return (before - gain < _STALLED**2 * before) & ~null

    def _size(self, residual: Floats) -> Floats:
        """The length of the part of a column that these sums by level would explain."""
        size: Floats = np.sqrt(np.einsum("ij,ij->j", residual / self._system.weights, residual))
        return size

    def _products(self, first: Floats, second: Floats) -> Floats:
        products: Floats = np.einsum("ij,ij->j", first / self._diagonal, second)
        return products

    def _projection(self, vectors: Floats, onto: Floats) -> Floats:
        """The multiple of each column of `onto` that is nearest to that of `vectors`."""
        squares = self._products(onto, onto)
        return self._products(vectors, onto) / np.where(squares > 0, squares, 1.0)
