"""Absorb fixed effects: summarise what is left of each column once the effects on it are taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linfit import limits
from linfit.design.blocks import Block
from linfit.design.columns import factors_of
from linfit.errors import DataError
from linfit.estimation.absorption.effects import ColumnEffects
from linfit.estimation.absorption.tabulation import FactorTotals
from linfit.numerics.linalg import Floats, lengths, triangle
from linfit.reading.doubtful_levels import check_spellings
from linfit.summary.dataset import Dataset, GroupData
from linfit.summary.extents import RowCounts
from linfit.summary.levels import LevelIndex, locate
from linfit.summary.summary import Summary

Absorbed = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Absorption:
    """One group's absorbed effects on each of its terms and on the target."""

    effects: ColumnEffects
    data: GroupData  # as it was before
    total_squares: float  # of the target about its mean, over the rows that are left
    shape: float | None = None  # of a family that has one, as it was estimated with the effects


def absorb(
    dataset: Dataset, groups: Mapping[str, GroupData]
) -> tuple[dict[str, tuple[GroupData, Absorption]], dict[str, DataError]]:
    """Each group's within-transformed data, or the reason that it has none. It takes two passes.

    Where the effects leave very little of a column, two more passes solve again on what they leave.
    """
    absorbed = dataset.design.absorbed

    def totals_of(chosen: Mapping[str, GroupData], within: Sequence[LevelIndex] = ()) -> dict[str, FactorTotals]:
        job = _Totals(absorbed)
        plans = {
            label: data.blocks.then(_Within(absorbed, within)) if within else data.blocks
            for label, data in chosen.items()
        }
        return dataset.run({label: (plan, job) for label, plan in plans.items()}, "summing levels")

    def again(label: str, within: Sequence[LevelIndex]) -> FactorTotals:
        return totals_of({label: groups[label]}, within)[label]

    def summaries_of(solved: Mapping[str, ColumnEffects]) -> dict[str, Summary | None]:
        passes = {
            label: (groups[label].blocks, _WithinSummary(_Demean(absorbed, each))) for label, each in solved.items()
        }
        return dataset.run(passes, "absorbing")

    solved = {}
    failures = {}
    totals = totals_of(groups)
    for label in groups:
        for factor, sums in zip(absorbed, totals[label].levels, strict=True):
            for name, levels in zip(factor, sums.index.name_arrays, strict=True):
                check_spellings(dataset.design.columns[name], levels)
        try:
            solved[label] = ColumnEffects.of(totals.pop(label), partial(again, label))
        except DataError as error:
            failures[label] = error
    summaries = summaries_of(solved)
    doubtful = {
        label: replace(groups[label], blocks=groups[label].blocks.then(_Demean(absorbed, solved[label])))
        for label, both in summaries.items()
        if both and solved[label].needs_refinement(lengths(both.factor[:, :-1]))
    }
    if doubtful:
        for label, rest in totals_of(doubtful).items():
            solved[label] = solved[label].refined(ColumnEffects.of(rest, partial(again, label)))
        summaries |= summaries_of({label: solved[label] for label in doubtful})
    return {label: _transformed(groups[label], solved[label], summaries[label]) for label in solved}, failures


def _transformed(data: GroupData, effects: ColumnEffects, both: Summary | None) -> tuple[GroupData, Absorption]:
    """`both` ends in the target as it was."""
    assert both is not None
    within = within_data(data, effects, replace(both, mean=both.mean[:-1], factor=both.factor[:, :-1]))
    blocks = data.blocks.then(_Demean(data.design.absorbed, effects))
    within = replace(within, rows=_without_singletons(data.rows, effects.singletons), blocks=blocks)
    return within, Absorption(effects, data, float(both.factor[:, -1] @ both.factor[:, -1]))


def within_data(data: GroupData, effects: ColumnEffects, demeaned: Summary) -> GroupData:
    """With that summary. A column that is no longer than its noise becomes exactly zero."""
    real = lengths(demeaned.factor) > effects.noise
    summary = replace(demeaned, mean=np.zeros(len(real)), factor=triangle(demeaned.factor * real))
    return replace(data, summary=summary, folds=dict.fromkeys(data.folds, summary), noise=effects.noise[:-1])


def _without_singletons(rows: RowCounts, singletons: int) -> RowCounts:
    observations = rows.observations and rows.observations - singletons
    return replace(rows, used=rows.used - singletons, singletons=singletons, observations=observations)


def _columns(block: Block) -> Floats:
    """[X y], stored by columns."""
    matrix = np.empty((len(block.y), block.x.shape[1] + 1), order="F")
    matrix[:, :-1] = block.x
    matrix[:, -1] = block.y
    return matrix


@dataclass(frozen=True)
class _Totals:
    absorbed: Absorbed

    def map(self, block: Block) -> FactorTotals:
        return FactorTotals.of(
            factors_of(block.levels, self.absorbed), _columns(block), block.weights if block.weighted else None
        )

    def merge(self, first: FactorTotals, second: FactorTotals) -> FactorTotals:
        merged = first.merge(second)
        if sum(merged.sizes) > limits.ABSORBED_LEVELS:
            raise DataError(
                f"the absorbed factors have over {limits.ABSORBED_LEVELS:,} levels, the limit. Absorb fewer."
            )
        return merged


@dataclass(frozen=True, eq=False)
class _Within:
    """Keeps the rows whose levels are all among these."""

    absorbed: Absorbed
    indexes: Sequence[LevelIndex]

    def __call__(self, block: Block) -> Block:
        return block.take(np.flatnonzero(locate(self.indexes, factors_of(block.levels, self.absorbed))[0]))


@dataclass(frozen=True, eq=False)
class _Demean:
    """Drops singletons, and takes the effects out of the other rows."""

    absorbed: Absorbed
    effects: ColumnEffects

    def __call__(self, block: Block) -> Block:
        kept, codes = self.effects.locate(factors_of(block.levels, self.absorbed))
        if not kept.all():
            block = block.take(np.flatnonzero(kept))
        rest = self.effects.demeaned(_columns(block), codes)
        return replace(block, x=rest[:, :-1], y=rest[:, -1], absorbed_y=block.y - rest[:, -1])


@dataclass(frozen=True, eq=False)
class _WithinSummary:
    demean: _Demean

    def map(self, block: Block) -> Summary | None:
        block = self.demean(block)
        if not len(block.y):
            return None
        assert block.absorbed_y is not None
        rows = np.empty((len(block.y), block.x.shape[1] + 2), order="F")
        rows[:, :-2] = block.x
        rows[:, -2] = block.y
        rows[:, -1] = block.y + block.absorbed_y
        return Summary.of(rows, block.weights if block.weighted else None)

    def merge(self, first: Summary | None, second: Summary | None) -> Summary | None:
        return Summary.merged([first, second]) if first and second else first or second
