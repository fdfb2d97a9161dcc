"""Mini-batch gradient descent: the mean gradient of a few rows for each update."""

from dataclasses import dataclass

from linfit.objectives.problem import Problem
from linfit.options.solver_options import BatchSize
from linfit.solvers.sgd import StochasticGradient

_USUAL = 32


@dataclass(frozen=True)
class MiniBatch(StochasticGradient):
    rule = "for each batch B: w ← w − η·mean(gᵢ, i in B)"
    rank = 110

    batch_size: BatchSize = None

    def batch(self, problem: Problem) -> int:
        """By default 32 rows, or fewer where that would leave under four batches."""
        rows = problem.summary.count
        return min(self.batch_size or min(_USUAL, max(rows // 4, 1)), rows)
