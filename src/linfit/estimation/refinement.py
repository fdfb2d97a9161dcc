"""One more pass in twofold precision, which wins back the digits that conditioning costs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats, inverse
from linfit.numerics.twofold import Pair
from linfit.objectives.problem import Problem

# The pass is made for data of at most so many cells once the scaled Hessian's condition number passes this.
_WORTHWHILE = ((2e5, 0.0), (2e7, 1e4), (np.inf, 1e8))
_NEARLY_EXACT = 1e-14  # of the total sum of squares: the residuals are then mostly rounding
_CANCELLED = 1e-12


def worthwhile(problem: Problem, sse: float, cells: float) -> bool:
    if sse <= _NEARLY_EXACT * problem.sse_unit:
        return True
    least = next(condition for most, condition in _WORTHWHILE if cells <= most)
    return not least or problem.spectrum.condition > least


class Sums(NamedTuple):
    gram: Floats
    pull: Pair


@dataclass(frozen=True)
class Refinement:
    """With W = XT and r = y − Xb formed exactly, WᵀW is near I, so b + T(WᵀW)⁻¹Wᵀr loses nothing."""

    estimate: Estimate

    def map(self, block: Block) -> Sums:
        estimate, ones = self.estimate, np.ones(len(block.y))
        assert estimate.unit is not None and block.x_low is not None
        high, low = twofold.exact_sum(block.x, -estimate.centre)
        rows = Pair(np.column_stack([ones, high, block.y]), np.column_stack([0 * ones, low + block.x_low, 0 * ones]))
        change = np.zeros((len(estimate.line) + 1, estimate.unit.shape[1] + 1))
        change[:-1, :-1], change[:-1, -1], change[-1, -1] = estimate.unit, -estimate.line, 1
        both = twofold.matmul(rows, Pair.of(change))  # [W r]
        weighted = twofold.multiply(Pair(both.high[:, -1:], both.low[:, -1:]), Pair.of(block.weights[:, None]))
        return Sums((both.high.T * block.weights) @ both.high, twofold.matmul(both.transposed, weighted))

    def merge(self, first: Sums, second: Sums) -> Sums:
        return Sums(first.gram + second.gram, twofold.add(first.pull, second.pull))

    def apply(self, sums: Sums, count: int) -> None:
        estimate, pull = self.estimate, sums.pull.high[:, 0]
        assert estimate.unit is not None
        correction = inverse(np.linalg.cholesky(sums.gram[:-1, :-1]).T)
        unit, step = estimate.unit @ correction, pull[:-1] @ correction
        estimate.line, estimate.low = twofold.exact_sum(estimate.line, unit @ step)
        left = float(pull[-1] - step @ step)
        estimate.sse = left if left > _CANCELLED * pull[-1] else 0.0
        estimate.use_classical_errors(unit, count)
