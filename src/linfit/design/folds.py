"""Put each used row in a cross-validation fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linfit.design.selection import Selection, starts_of
from linfit.numerics.linalg import Integers
from linfit.numerics.scramble import scrambled
from linfit.reading.values import Levels

RowCounts = Mapping[tuple[int, int], Mapping[str, int]]  # for each chunk, a count of used rows for each group


class Folds(Protocol):
    def of(self, selection: Selection) -> Levels:
        """The fold of each used row."""


@dataclass(frozen=True)
class ColumnFolds:
    column: str

    def of(self, selection: Selection) -> Levels:
        return selection.columns.levels[self.column].take(selection.rows)


@dataclass(frozen=True)
class RandomFolds:
    """Deals a group's rows like cards: each round of `count` rows goes to the folds in a fresh random order.

    A row's fold depends only on the seed and on its number in its group, and so not on files or chunks.
    """

    count: int
    seed: int
    rows_before: RowCounts

    @classmethod
    def dealt(cls, count: int, seed: int, rows: RowCounts) -> "RandomFolds":
        """`rows` counts the used rows in each chunk."""
        totals: dict[str, int] = {}
        before = {}
        for key in sorted(rows):
            before[key] = {label: totals.get(label, 0) for label in rows[key]}
            totals |= {label: before[key][label] + more for label, more in rows[key].items()}
        return cls(count, seed, before)

    def of(self, selection: Selection) -> Levels:
        rounds, seats = np.divmod(self._numbers(selection), self.count)
        played, round_of_row = np.unique(rounds, return_inverse=True)
        orders = scrambled(played[:, None] * self.count + np.arange(self.count), self.seed).argsort(axis=1)
        return Levels.of(orders[round_of_row, seats], [f"{fold + 1:05}" for fold in range(self.count)])

    def _numbers(self, selection: Selection) -> Integers:
        """Each used row's number in its group, counted over the whole table."""
        groups = selection.groups.codes[selection.rows]
        order = groups.argsort(kind="stable")
        starts = starts_of(groups[order])
        before = self.rows_before[selection.key]
        firsts = np.array([before[selection.groups.names[code]] for code in groups[order][starts].tolist()], int)
        numbers = np.empty(len(groups), int)
        numbers[order] = np.arange(len(groups)) + np.repeat(firsts - starts, np.diff(starts, append=len(groups)))
        return numbers
