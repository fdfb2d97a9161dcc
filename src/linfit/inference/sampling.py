"""A bounded, repeatable sample of a fit's rows, for pictures."""

from dataclasses import dataclass

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate, slack
from linfit.numerics.linalg import Floats

SAMPLE_ROWS = 3000
COLUMNS = ("priority", "feature", "observed", "fitted", "standardized", "leverage")


@dataclass(frozen=True)
class Sampling:
    """Keeps the rows that draw the lowest random numbers."""

    estimate: Estimate
    feature: int | None

    def map(self, block: Block) -> Floats:
        _, residual, leverage, _ = self.estimate.influence(block)
        priority = np.random.default_rng([*block.chunk, int(block.lines[0])]).random(len(residual))
        standardized = self.estimate.pearson_residuals(block, residual) / np.sqrt(slack(leverage))
        feature = block.y if self.feature is None else block.x[:, self.feature]
        return _lowest(np.column_stack([priority, feature, block.y, block.y - residual, standardized, leverage]))

    def merge(self, first: Floats, second: Floats) -> Floats:
        return _lowest(np.vstack([first, second]))


def _lowest(rows: Floats) -> Floats:
    return rows[rows[:, 0].argsort()[:SAMPLE_ROWS]]
