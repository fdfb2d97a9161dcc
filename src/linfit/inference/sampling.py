"""A bounded, repeatable sample of a fit's rows, for pictures."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate, slack
from linfit.numerics.linalg import Floats

SAMPLE_ROWS = 3000


class Sample(NamedTuple):
    """A value for each row. The `feature` and the `target` are what any absorbed effects leave of them."""

    priority: Floats  # the lowest are kept
    feature: Floats  # the model's only one, if it has only one
    target: Floats
    observed: Floats
    fitted: Floats
    weights: Floats
    standardized: Floats  # residuals
    leverage: Floats


@dataclass(frozen=True)
class Sampling:
    """Keeps the rows that draw the lowest random numbers."""

    estimate: Estimate
    feature: int | None

    def map(self, block: Block) -> Sample:
        fitted, residual, leverage, _ = self.estimate.influence(block)
        priority = np.random.default_rng([*block.chunk, int(block.lines[0])]).random(len(residual))
        standardized = self.estimate.pearson_residuals(block, residual) / np.sqrt(slack(leverage))
        feature = block.y if self.feature is None else block.x[:, self.feature]
        observed = block.y if block.absorbed_y is None else block.y + block.absorbed_y
        return _lowest(Sample(priority, feature, block.y, observed, fitted, block.weights, standardized, leverage))

    def merge(self, first: Sample, second: Sample) -> Sample:
        return _lowest(Sample(*map(np.append, first, second)))


def _lowest(sample: Sample) -> Sample:
    kept = sample.priority.argsort()[:SAMPLE_ROWS]
    return Sample(*(values[kept] for values in sample))
