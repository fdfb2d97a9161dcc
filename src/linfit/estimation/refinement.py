"""One more pass in twofold precision, which wins back the digits that conditioning costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.errors import Note, warning
from linfit.estimation.estimate import Estimate
from linfit.estimation.solving import GroupFit
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats, inverse
from linfit.numerics.twofold import Pair
from linfit.objectives.problem import Problem
from linfit.summary.dataset import Dataset

# The pass is made for data of at most so many cells once the scaled Hessian's condition number passes this.
_WORTHWHILE = ((2e5, 0.0), (2e7, 1e4), (np.inf, 1e8))
NEARLY_EXACT = 1e-14  # of the total sum of squares: the residuals are then mostly rounding
_CANCELLED = 1e-12
GROUP_CELLS = 2000  # what one more group costs the pass, in cells


def cost(cells: float, groups: int) -> float:
    """Of the pass, in cells."""
    return cells + groups * GROUP_CELLS


def tolerated_condition(cells: float) -> float:
    return next(condition for most, condition in _WORTHWHILE if cells <= most)


def worthwhile(problem: Problem, sse: float, cells: float) -> bool:
    if sse <= NEARLY_EXACT * problem.sse_unit:
        return True
    least = tolerated_condition(cells)
    return not least or problem.spectrum.condition > least


class Sums(NamedTuple):
    gram: Floats
    score: Pair


@dataclass(frozen=True, eq=False)
class Refinement:
    """With W = XT and r = y − Xb formed exactly, WᵀW is near I, so b + T(WᵀW)⁻¹Wᵀr loses nothing."""

    estimate: Estimate

    def map(self, block: Block) -> Sums:
        estimate = self.estimate
        assert estimate.bread is not None and block.x_low is not None
        ones = np.ones(len(block.y))
        high, low = twofold.exact_sum(block.x, -estimate.centre)
        rows = Pair(np.column_stack([ones, high, block.y]), np.column_stack([0 * ones, low + block.x_low, 0 * ones]))
        change = np.zeros((len(estimate.centred) + 1, estimate.bread.shape[1] + 1))
        change[:-1, :-1] = estimate.bread
        change[:, -1] = np.append(-estimate.centred, 1)
        both = twofold.matmul(rows, Pair.of(change))  # [W r]
        weighted = twofold.multiply(Pair(both.high[:, -1:], both.low[:, -1:]), Pair.of(block.weights[:, None]))
        return Sums((both.high.T * block.weights) @ both.high, twofold.matmul(both.transposed, weighted))

    def merge(self, first: Sums, second: Sums) -> Sums:
        return Sums(first.gram + second.gram, twofold.add(first.score, second.score))

    def refined(self, sums: Sums) -> Estimate:
        estimate = self.estimate
        assert estimate.bread is not None
        score = sums.score.high[:, 0]
        correction = inverse(np.linalg.cholesky(sums.gram[:-1, :-1]).T)
        bread = estimate.bread @ correction
        step = score[:-1] @ correction
        centred, low = twofold.exact_sum(estimate.centred, bread @ step)
        left = float(score[-1] - step @ step)
        return replace(
            estimate, centred=centred, low=low, bread=bread, sse=left if left > _CANCELLED * score[-1] else 0.0
        )


def refine(dataset: Dataset, fits: Mapping[str, GroupFit], stacked: int = 0) -> tuple[dict[str, GroupFit], list[Note]]:
    """All the fits, refined where that is possible and pays. `stacked` more groups were fitted elsewhere."""
    cells = cost(
        dataset.found.rows.used * max((fit.scaled.size for fit in fits.values()), default=0), len(fits) + stacked
    )
    chosen = {
        label: Refinement(fit.estimate)
        for label, fit in fits.items()
        if _refinable(fit) and worthwhile(fit.scaled, fit.estimate.sse, cells)
    }
    if chosen and not dataset.source.repeatable:
        text = "these data are ill-conditioned, and a pipe this long is not read twice: a file would give more digits."
        return dict(fits), [warning(text)]
    sums = dataset.run(
        {label: (fits[label].terms.blocks, each) for label, each in chosen.items()}, "refining", exact=True
    )
    return {**fits, **{label: replace(fits[label], estimate=chosen[label].refined(sums[label])) for label in sums}}, []


def _refinable(fit: GroupFit) -> bool:
    """Rows that were demeaned or projected are not known to twofold precision."""
    transformed = fit.terms.data.blocks.transforms
    return fit.ordinary and fit.choice.solver.refined and not fit.problem.textbook and not transformed
