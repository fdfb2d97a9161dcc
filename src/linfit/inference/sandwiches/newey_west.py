"""Newey and West's errors, which allow correlation between rows that are near each other in time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.block import Block
from linfit.errors import DataError
from linfit.inference.covariance import Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.notes import warning
from linfit.numerics.linalg import Floats, square_root
from linfit.summary.level_index import LevelIndex
from linfit.summary.level_names import Hashes

_FEW_TIMES = 30


class Stretch(NamedTuple):
    """Consecutive rows: Σ bbᵀ over the windows inside them, and the scores at each end that other windows reach."""

    products: Floats
    head: Floats
    tail: Floats


def default_lags(count: int) -> int:
    return int(4 * (count / 100) ** (2 / 9))


@dataclass(frozen=True)
class NeweyWest(Sandwich[Stretch]):
    """For rows in time order. The meat is Σ (1 − |i − j|/(lags + 1))·sᵢsⱼᵀ over rows at most `lags` apart.

    That sum is Σ bbᵀ/(lags + 1), where b is the sum of the scores in each window of lags + 1 rows.
    """

    lags: int

    def map(self, block: Block) -> Stretch:
        return self._stretch(self.estimate.scores(block, self.estimate.whitened(block)))

    def merge(self, first: Stretch, second: Stretch) -> Stretch:
        across = self._stretch(np.vstack([first.tail, second.head])).products
        head = self._stretch(np.vstack([first.head, second.head])).head
        tail = self._stretch(np.vstack([first.tail, second.tail])).tail
        return Stretch(first.products + across + second.products, head, tail)

    def uncertainty(self, sums: Stretch) -> Uncertainty:
        count = self.estimate.count
        if self.lags >= count - 1:
            return _too_many_lags(self.lags, count)
        margin = self._stretch(np.zeros((self.lags, len(sums.products))))
        meat = self.merge(self.merge(margin, sums), margin).products / (self.lags + 1)
        root = square_root(meat * self.inflation(count))
        return Uncertainty(self.covariance("hac", root, self.unseen(root, count)), lags=self.lags)

    def _stretch(self, scores: Floats) -> Stretch:
        running = np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0)])
        windows = running[self.lags + 1 :] - running[: max(len(scores) - self.lags, 0)]
        return Stretch(
            windows.T @ windows, scores[: self.lags].copy(), scores[max(len(scores) - self.lags, 0) :].copy()
        )


class Cells(NamedTuple):
    """Scores, summed for each unit and time."""

    units: Hashes
    times: Floats
    scores: Floats

    def summed(self) -> "Cells":
        """In order of unit, and then of time."""
        order = np.lexsort((self.times, self.units))
        units, times = self.units[order], self.times[order]
        starts = np.flatnonzero(np.append(True, (units[1:] != units[:-1]) | (times[1:] != times[:-1])))
        return Cells(units[starts], times[starts], np.add.reduceat(self.scores[order], starts))


@dataclass(frozen=True)
class ByTime(Sandwich[list[Cells]]):
    """The same within each unit, in the order of a column. Rows that share a unit and a time add their scores.

    With no units, that is Driscoll and Kraay's covariance. A lag is one step among all the times that occur.
    """

    lags: int | None
    unit: str | None

    def map(self, block: Block) -> list[Cells]:
        assert block.times is not None
        units = np.zeros(len(block.y), np.uint64)
        if self.unit is not None:
            index, codes = LevelIndex.of([block.levels[self.unit]])
            units = index.hashes[codes]
        return [Cells(units, block.times, self.estimate.scores(block, self.estimate.whitened(block))).summed()]

    def merge(self, first: list[Cells], second: list[Cells]) -> list[Cells]:
        first += second
        cells = sum(len(each.times) for each in first)
        if cells > 2 * len(first[0].times):
            first = [_joined(first)]
        if len(first[0].times) * (len(self.estimate.centred) + 5) > limits.GROUP_CELLS // 4:
            raise DataError(
                "there are too many times and units to hold. Use --cluster, or sort the rows and drop --time."
            )
        return first

    def uncertainty(self, sums: list[Cells]) -> Uncertainty:
        units, times, scores = _joined(sums)
        distinct, steps = np.unique(times, return_inverse=True)
        count = len(distinct)
        lags = default_lags(count) if self.lags is None else self.lags
        if lags >= count - 1:
            return _too_many_lags(lags, count)
        places = steps + (count + lags) * np.append(0, (units[1:] != units[:-1]).cumsum())
        edges = np.union1d(places, places + lags + 1)  # between which the same rows lie in the window
        running = np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0)])
        windows = running[places.searchsorted(edges[:-1], "right")] - running[places.searchsorted(edges[:-1] - lags)]
        windows *= np.sqrt(np.diff(edges) / (lags + 1))[:, None]
        root = square_root(windows.T @ windows * self.inflation(count))
        notes = []
        if count < _FEW_TIMES and self.unit is None:
            notes.append(warning(f"only {count} times: with under {_FEW_TIMES}, these errors run too small."))
        covariance = self.covariance("hac", root, self.unseen(root, len(times)), df=count - 1)
        return Uncertainty(covariance, notes, lags=lags, times_repeat=len(times) < self.estimate.count)


def _joined(parts: list[Cells]) -> Cells:
    return Cells(*map(np.concatenate, zip(*parts, strict=True))).summed()


def _too_many_lags(lags: int, times: int) -> Uncertainty:
    text = f"errors with {lags:,} lags are undefined on {times:,} times. Lower --lags."
    return Uncertainty(None, [warning(text)], lags=lags)
