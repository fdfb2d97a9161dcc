"""The normal equations of the effects, reduced by the factor with most levels, and their iterative solution."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.estimation.absorption.tabulation import SUMS, WEIGHT, Sparse, Tabulation
from linfit.numerics.linalg import EPSILON, Floats, Mask

_RAISED = 1e-10  # the share by which the diagonal is raised, since the complement is singular
_DENSE = 10  # a level is dense if it meets this many times √levels others, as a year meets every firm
# Residuals are measured as a share of their column's length. One that is acceptable is pursued while it still falls.
_TARGET = 1e-13
_ACCEPTABLE = 1e-11
_STALLED = 0.99
_NULL = 1e-12  # a direction that S shrinks to this share is one of its null space, blurred by rounding
_LEAST_DIAGONAL = 1e-3  # of a level's weight; S has a zero for a firm that nobody leaves
DIAGONAL_ROUNDS = (4, 8, 20, 70, 200, 700, 2000, 7000)
_FACTORED_ITERATIONS = 500
_WELL_MIXED = 0.4  # a residual that shrinks to this share in each iteration needs no better preconditioner
MOST_FORMING = 1e9  # multiplications
MOST_FACTORING = 3e11
_DENSE_SPEED = 10  # how much faster the multiplications of an LU are than those of a sparse product
_PATIENCE = 10  # an iteration that is still slow is expected to need this many times the work done so far


class ReducedSystem:
    """Sx = r, for the effects x of all factors but the largest, one under another.

    The normal equations are [A B; Bᵀ C][a; x] = [u; v], where the sums for each level are on the right, and
    weights for each pair of levels on the left. A, of the largest factor, is diagonal. So a = A⁻¹(u − Bx), and
    what remains is the Schur complement S = C − BᵀA⁻¹B with r = v − BᵀA⁻¹u.
    """

    def __init__(self, tabulation: Tabulation) -> None:
        totals = tabulation.totals
        self._tabulation = tabulation
        self.largest = max(range(len(totals)), key=lambda factor: len(totals[factor]))
        self._largest_weights = totals[self.largest][:, WEIGHT, None]
        self.places: dict[int, slice] = {}  # of each other factor in x
        size = 0
        for factor, levels in enumerate(totals):
            if factor != self.largest:
                self.places[factor] = slice(size, size + len(levels))
                size += len(levels)
        self._crossed = {factor: _compact(self._block(self.largest, factor)) for factor in self.places}  # B
        others = np.concatenate([totals[0][:0], *(totals[factor] for factor in self.places)])
        self.weights: Floats = others[:, WEIGHT, None]  # the diagonal of C
        self.right: Floats = others[:, SUMS] - self._gathered(totals[self.largest][:, SUMS] / self._largest_weights)

    @property
    def entries(self) -> int:
        """The distinct pairs of levels, to which the cost of `times` is proportional."""
        return sum(table.counts.nnz for table in self._tabulation.tables.values())

    @property
    def rounding(self) -> float:
        """The greatest relative error of a sum over the largest factor's levels."""
        return EPSILON * len(self._largest_weights)

    def times(self, effects: Floats) -> Floats:
        """Sx, without forming S, which may be far denser than its parts."""
        means = self._spread(effects)
        means /= self._largest_weights
        product = self.weights * effects - self._gathered(means)
        for first, rows in self.places.items():
            for second, columns in self.places.items():
                if first != second:
                    product[rows] += self._block(first, second) @ effects[columns]
        return product

    def all_effects(self, effects: Floats, fitted: bool = True) -> list[Floats]:
        """The effects of each factor, given x. Unless `fitted`, they are those on columns of zeros."""
        largest = (self._tabulation.totals[self.largest][:, SUMS] if fitted else 0) - self._spread(effects)
        largest /= self._largest_weights
        found = [effects[rows] for rows in self.places.values()]
        found.insert(self.largest, largest)
        return found

    @cached_property
    def forming_cost(self) -> float:
        """The multiplications that form S."""
        partners = sum(self._block(self.largest, factor).count_nonzero(axis=1) for factor in self.places)
        return float(np.square(partners, dtype=float).sum())

    @cached_property
    def factoring_cost(self) -> float:
        """About the most multiplications that factor S: those of a band that holds it, with dense levels last."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        matrix = self._raised()
        size = matrix.shape[0]
        sparse = np.flatnonzero(np.diff(matrix.indptr) <= _DENSE * np.sqrt(size))
        dense = size - len(sparse)
        if not len(sparse):
            return float(dense**3)
        matrix = matrix[sparse][:, sparse]
        place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
        widths = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1])
        return float(np.square(widths + dense, dtype=float).sum() + dense**3)

    @cached_property
    def factored(self) -> Callable[[Floats], Floats]:
        """Nearly S⁻¹, by sparse LU."""
        from scipy.sparse.linalg import splu

        lu = splu(self._raised().T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        solve: Callable[[Floats], Floats] = lu.solve
        return solve

    def _raised(self) -> Sparse:
        from scipy.sparse import diags_array

        return self.complement + diags_array(_RAISED * self.weights[:, 0])

    @cached_property
    def complement(self) -> Sparse:
        """S itself."""
        from scipy import sparse

        inverse = sparse.diags_array(1 / self._largest_weights[:, 0])
        factors = list(self.places)
        blocks = {}
        for place, first in enumerate(factors):
            scaled = self._block(first, self.largest).tocsr() @ inverse
            for second in factors[place:]:
                if first == second:
                    direct = sparse.diags_array(self.weights[self.places[first], 0])
                else:
                    direct = self._block(first, second)
                block = direct - scaled @ self._block(self.largest, second)
                blocks[second, first] = block.T
                blocks[first, second] = block
        return sparse.block_array([[blocks[first, second] for second in factors] for first in factors], format="csr")

    def _block(self, first: int, second: int) -> Sparse:
        """The weights of pairs, with a row for each level of the first factor."""
        tables = self._tabulation.tables
        return tables[first, second].weights if first < second else tables[second, first].weights.T

    def _spread(self, effects: Floats) -> Floats:
        """Bx."""
        parts = (self._crossed[factor] @ effects[rows] for factor, rows in self.places.items())
        total: Floats = next(parts) if self.places else np.zeros((len(self._largest_weights), effects.shape[1]))
        for part in parts:
            total += part
        return total

    def _gathered(self, largest: Floats) -> Floats:
        """Bᵀa."""
        return np.concatenate([largest[:0], *(block.T @ largest for block in self._crossed.values())])


def _compact(matrix: Sparse) -> Sparse | Floats:
    """Dense if it is mostly full, as workers by years are, since products are then several times quicker."""
    return matrix.toarray() if 2 * matrix.nnz > matrix.shape[0] * matrix.shape[1] else matrix


@dataclass(frozen=True, eq=False)
class Solution:
    effects: Floats
    converged: bool
    iterations: int


def solve(
    system: ReducedSystem, right: Floats, lengths: Floats, start: Floats | None = None, share: float = 0.0
) -> Solution:
    """Precondition by the diagonal, and by a sparse LU once that looks cheaper than going on.

    The diagonal is quick where levels are well mixed, which is just where the LU would be dense. With a `share`, it
    stops once the residual is that share of the one at the start.
    """
    iteration = _Iteration(system, right, lengths, start, share)
    for steps in DIAGONAL_ROUNDS:
        before = iteration.error.max()
        iteration.run(steps)
        if iteration.finished:
            break
        if iteration.error.max() <= before * _WELL_MIXED**steps:
            continue
        expected_cost = _PATIENCE * iteration.count * system.entries * max(len(lengths), 4)
        if system.forming_cost > min(expected_cost, MOST_FORMING):
            continue
        if system.factoring_cost <= min(_DENSE_SPEED * expected_cost, MOST_FACTORING):
            iteration.use_factors()
            iteration.run(_FACTORED_ITERATIONS)
            break
        iteration.use_complement()
    return Solution(iteration.effects * iteration.scale, iteration.verified(), iteration.count)


class _Iteration:
    """Each step minimises Σ residual²/diagonal over the levels, for every column that is still active."""

    def __init__(
        self, system: ReducedSystem, right: Floats, lengths: Floats, start: Floats | None, share: float
    ) -> None:
        self.scale = np.where(lengths > 0, lengths, 1.0)
        self.effects = np.zeros_like(right) if start is None else start / self.scale
        self.count = 0
        self._system = system
        self._acceptable = max(_ACCEPTABLE, system.rounding)
        self._right = right / self.scale
        self._residual = self._right - (0 if start is None else system.times(self.effects))
        self._times: Callable[[Floats], Floats] = system.times
        self._diagonal = system.weights
        self._inverse: Callable[[Floats], Floats] | None = None  # from the LU
        self._target: Floats | float = np.maximum(_TARGET, share * self._size(self._residual))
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
