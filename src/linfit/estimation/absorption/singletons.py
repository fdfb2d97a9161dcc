"""Remove each row that is alone in a level, until none is. Such a row is fitted exactly, and says nothing of slopes."""

from dataclasses import dataclass

import numpy as np

from linfit.errors import DataError
from linfit.estimation.absorption.pairs import CrossTable, Entries
from linfit.estimation.absorption.totals import COUNT, SUMS, WEIGHT, Tabulation
from linfit.numerics.linalg import Floats, Integers

_SWAMPING = 1e3  # subtracting this many times what remains loses three digits of it


@dataclass(frozen=True)
class Singletons:
    """Rows that were taken out of the totals."""

    count: int
    swamping: bool  # whether their values or weights were so large that the other rows' totals lost digits


def without_singletons(whole: Tabulation) -> tuple[Tabulation, Singletons]:
    """The tabulation of the other rows, on the levels that they have. Uses the given one up."""
    if not any((totals[:, COUNT] == 1).any() for totals in whole.totals):
        return whole, Singletons(0, swamping=False)
    weights_before = [totals[:, WEIGHT].copy() for totals in whole.totals]
    codes, rows = _subtract_singletons(whole)
    kept = [np.flatnonzero(totals[:, COUNT]) for totals in whole.totals]
    if not len(kept[0]):
        raise DataError(
            f"no rows are left: all {len(rows):,} are singletons, which the absorbed effects fit exactly. "
            "Absorb fewer factors, or ones whose levels repeat. A column of numbers counts as levels here too."
        )
    rest = Tabulation(
        [index.take(levels) for index, levels in zip(whole.indexes, kept, strict=True)],
        [totals[levels] for totals, levels in zip(whole.totals, kept, strict=True)],
        {},
    )
    for first, second in list(whole.tables):
        table = whole.tables.pop((first, second))
        removed = Entries(codes[first], codes[second], None, rows[:, WEIGHT] if table.weighted else None)
        rest.tables[first, second] = _difference(table, removed, kept[first], kept[second])
    heavy = any(
        (before[levels] > _SWAMPING * totals[:, WEIGHT]).any()
        for before, levels, totals in zip(weights_before, kept, rest.totals, strict=True)
    )
    remaining = np.max([np.abs(totals[:, SUMS]).mean(axis=0) for totals in rest.totals], axis=0)
    large = (np.abs(rows[:, SUMS]).max(axis=0) > _SWAMPING * remaining).any()
    return rest, Singletons(len(rows), swamping=bool(heavy or large))


def _subtract_singletons(whole: Tabulation) -> tuple[Integers, Floats]:
    """Take singletons out of the levels' totals. Gives their codes in each factor, and their own totals.

    When a level has one row left, its totals are that row, and the sum of its rows' codes is that row's code.
    """
    code_sums = _code_sums(whole)
    suspects = [[np.flatnonzero(totals[:, COUNT] == 1)] for totals in whole.totals]
    removed_codes = []
    removed_rows = []
    while any(suspects):
        factor = max(range(len(suspects)), key=lambda place: len(suspects[place]))
        levels = np.unique(np.concatenate(suspects[factor]))
        levels = levels[whole.totals[factor][levels, COUNT] == 1]
        suspects[factor] = []
        codes = code_sums[factor][levels]
        rows = whole.totals[factor][levels]
        for other, totals in enumerate(whole.totals):
            touched = codes[:, other]
            np.subtract.at(totals, touched, rows)
            np.subtract.at(code_sums[other], touched, codes)
            alone = touched[totals[touched, COUNT] == 1]
            if len(alone):
                suspects[other].append(alone)
        removed_codes.append(codes)
        removed_rows.append(rows)
    return np.concatenate(removed_codes).T, np.concatenate(removed_rows)


def _code_sums(whole: Tabulation) -> list[Integers]:
    """For each level of each factor, the sum over its rows of their codes in every factor."""
    sums = [np.zeros((len(totals), len(whole.totals)), np.int64) for totals in whole.totals]
    for factor, totals in enumerate(whole.totals):
        sums[factor][:, factor] = totals[:, COUNT].astype(np.int64) * np.arange(len(totals))
    for (first, second), table in whole.tables.items():
        counts = table.counts.astype(np.int64)
        sums[first][:, second] = counts @ np.arange(counts.shape[1])
        sums[second][:, first] = counts.T @ np.arange(counts.shape[0])
    return list(sums)


def _difference(table: CrossTable, removed: Entries, first_kept: Integers, second_kept: Integers) -> CrossTable:
    """The table without the removed rows, on the levels that are kept."""
    lost = CrossTable.of([removed], table.counts.shape)
    counts = (table.counts - lost.counts)[first_kept][:, second_kept]
    if not table.weighted:
        return CrossTable(counts, counts)
    weights = (table.weights - lost.weights)[first_kept][:, second_kept]
    return CrossTable(counts, weights.multiply(counts > 0).tocsr())
