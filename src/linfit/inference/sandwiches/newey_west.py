"""Newey and West's errors, which allow correlation between rows that are near each other in the file."""

import math
from typing import NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.frozen import frozen
from linfit.inference.covariance import Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.notes import warning
from linfit.numerics.linalg import Floats, square_root


class Stretch(NamedTuple):
    """Consecutive rows: Σ bbᵀ over the windows inside them, and the scores at each end that other windows reach."""

    products: Floats
    head: Floats
    tail: Floats


def default_lags(count: int) -> int:
    return int(4 * (count / 100) ** (2 / 9))


@frozen
class NeweyWest(Sandwich[Stretch]):
    """The meat is Σ (1 − |i − j|/(lags + 1))·sᵢsⱼᵀ over rows at most `lags` apart, times n/(n − p).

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
            text = f"errors with {self.lags:,} lags are undefined on {count:,} rows. Lower --lags."
            return Uncertainty(None, [warning(text)], lags=self.lags)
        margin = self._stretch(np.zeros((self.lags, len(sums.products))))
        meat = self.merge(self.merge(margin, sums), margin).products / (self.lags + 1)
        root = square_root(meat) * math.sqrt(count / self.estimate.df)
        return Uncertainty(self.covariance("hac", root), lags=self.lags)

    def _stretch(self, scores: Floats) -> Stretch:
        running = np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0)])
        windows = running[self.lags + 1 :] - running[: max(len(scores) - self.lags, 0)]
        return Stretch(
            windows.T @ windows, scores[: self.lags].copy(), scores[max(len(scores) - self.lags, 0) :].copy()
        )
