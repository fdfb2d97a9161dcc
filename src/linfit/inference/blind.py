"""Find the terms that rest on a single cluster, time or row, of whose variance a sandwich can see nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from linfit.design.blocks import Block, BlockPlan
from linfit.estimation.absorption.within import absorb
from linfit.estimation.estimate import Estimate
from linfit.estimation.terms import KeptTerms
from linfit.inference.clustered import Clustered, Sums
from linfit.inference.sandwich import Heteroskedastic, Sandwich
from linfit.numerics.linalg import Floats, triangle
from linfit.reading import arrays
from linfit.reading.values import Column, Levels
from linfit.summary.dataset import Dataset, GroupData
from linfit.summary.levels import LevelIndex

_NOTHING = 1e-7  # of a whitened column's length
_MOST_LEFT_OUT = 8  # clusters of one fit, each in turn
_TIME = Column("", "text", as_is=True)  # no column of a table has this name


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


def blind_in_time(
    dataset: Dataset, terms: Mapping[str, KeptTerms], sandwiches: Mapping[str, Sandwich[Any]], shared_times: bool
) -> dict[str, tuple[Floats, ...]]:
    """For Newey and West's errors, in one more pass. Rows that share a time are one cluster, and others stand alone."""
    parts = {
        label: (each.estimate, each.classical, each.resolution, each.corrected) for label, each in sandwiches.items()
    }
    if not shared_times:
        by_row = {label: (terms[label].blocks, Heteroskedastic(*each, "hc0")) for label, each in parts.items()}
        return {
            label: (Heteroskedastic.lone_rows(each),) for label, each in dataset.run(by_row, "standard errors").items()
        }
    passes: dict[str, tuple[BlockPlan, Clustered]] = {
        label: (terms[label].blocks.then(_times_as_levels), Clustered(*each, (_TIME,), terms[label].names, {}))
        for label, each in parts.items()
    }
    sums = dataset.run(passes, "standard errors")
    return blind_directions(
        dataset,
        {
            label: Summed(replace(terms[label].data, blocks=plan), each, sums[label])
            for label, (plan, each) in passes.items()
        },
    )


def _times_as_levels(block: Block) -> Block:
    assert block.times is not None
    times, codes = np.unique(block.times, return_inverse=True)
    levels = Levels(codes.astype(np.int32), arrays.from_numbers(times).cast(pa.string()))
    return replace(block, levels={**block.levels, _TIME.name: levels})


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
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
