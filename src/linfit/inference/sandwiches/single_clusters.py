"""Find what one cluster alone identifies: the directions in which the terms are zero without it.

The fit leaves no variation between clusters along them, so a clustered error there would be near 0 whatever the noise.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.estimation.group_fit import GroupFit
from linfit.estimation.within import absorb
from linfit.frozen import frozen
from linfit.numerics.linalg import Floats, triangle
from linfit.summary.dataset import Dataset

_NOTHING = 1e-7  # of a whitened column's length


def resting_on(
    dataset: Dataset, fits: Mapping[str, GroupFit], clusters: Mapping[str, tuple[str, str]]
) -> dict[str, Floats]:
    """Whitened directions for each of some groups, given a cluster's column and name. It takes one pass or two."""
    plans = {
        label: fits[label].terms.blocks.then(_Without(fits[label].estimate, *cluster))
        for label, cluster in clusters.items()
    }
    if dataset.design.absorbed:
        within, _ = absorb(
            dataset, {label: replace(fits[label].terms.data, blocks=plan) for label, plan in plans.items()}
        )
        factors = {label: data.summary.factor[:, :-1] for label, (data, _) in within.items()}
    else:
        factors = dataset.run({label: (plan, _Factor()) for label, plan in plans.items()}, "standard errors")
    found = {}
    for label, factor in factors.items():
        _, values, directions = np.linalg.svd(factor)
        found[label] = directions[(values > _NOTHING).sum() :].T
    return found


@frozen
class _Without:
    """Leaves a block the other clusters' rows, on whitened columns."""

    estimate: Estimate
    column: str
    cluster: str

    def __call__(self, block: Block) -> Block:
        levels = block.levels[self.column]
        block = block.take(np.flatnonzero(np.array([name != self.cluster for name in levels.names])[levels.codes]))
        return replace(block, x=self.estimate.whitened(block), projected=None)


class _Factor:
    def map(self, block: Block) -> Floats:
        return triangle(block.x * np.sqrt(block.weights)[:, None])

    def merge(self, first: Floats, second: Floats) -> Floats:
        return triangle(np.vstack([first, second]))
