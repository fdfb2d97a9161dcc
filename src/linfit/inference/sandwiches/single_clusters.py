"""Find what one cluster alone identifies: the directions in which the terms are zero without it.

The fit leaves no variation between clusters along them, so a clustered error there would be near 0 whatever the noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate
from linfit.estimation.within import absorb
from linfit.inference.sandwiches.clustered import Clustered, Sums
from linfit.numerics.linalg import Floats, triangle
from linfit.summary.dataset import Dataset, GroupData
from linfit.summary.level_index import LevelIndex

_NOTHING = 1e-7  # of a whitened column's length
_MOST_LEFT_OUT = 8  # clusters of one fit, each in turn


class Summed(NamedTuple):
    """A clustered sandwich after its pass, and the rows that it passed over."""

    data: GroupData
    sandwich: Clustered
    sums: Sums


def blind_directions(dataset: Dataset, fits: Mapping[str, Summed]) -> dict[str, tuple[Floats, ...]]:
    """Whitened directions for those of the groups that may have some."""
    if dataset.design.absorbed:
        return _by_leaving_out(dataset, fits)
    passes = {
        label: (data.blocks, _Tagged(sandwich.estimate, sandwich.columns))
        for label, (data, sandwich, sums) in fits.items()
        if sandwich.is_singular(sums)
    }
    found = dataset.run(passes, "standard errors")
    return {
        label: tuple(_null(each[each.shape[1] // 2 :, each.shape[1] // 2 :]) for each in factors)
        for label, factors in found.items()
    }


@dataclass(frozen=True)
class _Tagged:
    """For each cluster column, the factor of [W cW], where c is a number that tells the clusters apart.

    cWv is a sum of W's columns exactly if Wv is a sum of directions that each lie in one cluster.
    """

    estimate: Estimate
    columns: tuple[str, ...]

    def map(self, block: Block) -> list[Floats]:
        whitened = self.estimate.whitened(block) * np.sqrt(self.estimate.working_weights(block))[:, None]
        indexes = (LevelIndex.of([block.levels[name]]) for name in self.columns)
        tags = (index.hashes[codes, None] / 2.0**64 for index, codes in indexes)
        return [triangle(np.hstack([whitened, whitened * each])) for each in tags]

    def merge(self, first: list[Floats], second: list[Floats]) -> list[Floats]:
        return [triangle(np.vstack(pair)) for pair in zip(first, second, strict=True)]


def _by_leaving_out(dataset: Dataset, fits: Mapping[str, Summed]) -> dict[str, tuple[Floats, ...]]:
    """Absorbed effects spread a cluster's term over other rows, so they are absorbed again without each suspect."""
    suspects = {label: each.sandwich.dominant(each.sums) for label, each in fits.items()}
    found: dict[str, tuple[Floats, ...]] = {}
    for turn in range(min(max(map(len, suspects.values()), default=0), _MOST_LEFT_OUT)):
        rest = {
            label: replace(data, blocks=data.blocks.then(_Without(sandwich.estimate, *suspects[label][turn])))
            for label, (data, sandwich, _) in fits.items()
            if turn < len(suspects[label])
        }
        for label, (data, _) in absorb(dataset, rest)[0].items():
            found[label] = (*found.get(label, ()), _null(data.summary.factor[:, :-1]))
    return found


@dataclass(frozen=True)
class _Without:
    """Leaves a block the other clusters' rows, on whitened columns."""

    estimate: Estimate
    column: str
    cluster: str

    def __call__(self, block: Block) -> Block:
        levels = block.levels[self.column]
        block = block.take(np.flatnonzero(np.array([name != self.cluster for name in levels.names])[levels.codes]))
        return replace(block, x=self.estimate.whitened(block), projected=None)


def _null(factor: Floats) -> Floats:
    _, values, directions = np.linalg.svd(factor)
    null: Floats = directions[(values > _NOTHING).sum() :].T
    return null
