"""The normal equations of the effects, after those of the factor with most levels are eliminated."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from linfit.estimation.absorption.pairs import Sparse
from linfit.estimation.absorption.totals import SUMS, WEIGHT, Tabulation
from linfit.numerics.linalg import EPSILON, Floats

_RAISED = 1e-10  # the share by which the diagonal is raised, since the complement is singular
_DENSE = 10  # a level is dense if it meets this many times √levels others, as a year meets every firm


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
