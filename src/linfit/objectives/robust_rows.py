"""The stored rows of a robust fit, and their residuals, read one segment at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from linfit.numerics.linalg import Floats, lengths, weighted_gram
from linfit.numerics.quantiles import MOST_HELD, quantile_of
from linfit.objectives.meter import count_passes
from linfit.objectives.row_store import RowStore, SpillStore
from linfit.objectives.rows import cached_spans
from linfit.reading.threads import in_order

OfResiduals = Callable[[Floats], Floats]  # a value for each row, from its residual

SAMPLED = 1 / 8  # about this share of the rows are in a sample
LEAST_SCALE = 1e-13  # of the typical spread of y; the MAD is zero once half of the rows fit exactly
NOISE_MARGIN = 16  # times the typical rounding error in a residual, which rounding alone can reach
_NORMAL_MAD = 0.6745


@dataclass(frozen=True)
class WeightedRows:
    """Rows x and targets y that are already multiplied by their weights, so that the loss is Σρ(y − x·v).

    The store holds [weighted x, the target as it was read, weight].
    """

    store: RowStore
    spill: SpillStore
    size: int
    target_origin: float
    target_scale: float
    share: float = 1.0  # of all of the problem's rows

    @property
    def count(self) -> int:
        return self.store.count

    def __iter__(self) -> Iterator[tuple[Floats, Floats]]:
        for table in self.tables():
            yield table[:, :-2], self.targets(table)

    def tables(self) -> Iterator[Floats]:
        count_passes(self.share)
        return self.store.segments()

    def targets(self, table: Floats) -> Floats:
        return (table[:, -2] - self.target_origin) / self.target_scale * table[:, -1]

    @cached_property
    def gram(self) -> Floats:
        """XᵀX."""
        return sum((x.T @ x for x, _ in self), np.zeros((self.size, self.size)))

    @cached_property
    def sample(self) -> "WeightedRows":
        """Random rows, each divided by its chance. Long rows, such as those of a rare level, are the likelier."""
        random = np.random.default_rng(self.count)
        mean_square = self.gram.trace() / self.count
        store = RowStore(self.spill, mixed=False, threads=self.store.threads)
        for table in self.tables():
            leverage = lengths(table[:, :-2], axis=1) ** 2 / mean_square
            chances = np.minimum(SAMPLED * (1 + leverage) / 2, 1)
            drawn = random.random(len(table)) < chances
            chosen = table[drawn]
            chosen[:, :-2] /= chances[drawn, None]
            chosen[:, -1] /= chances[drawn]
            store.append(chosen)
        store.seal()
        return replace(self, store=store, share=self.share * store.count / self.count)


class Residuals:
    """y − Xv. They are kept if they are few, and otherwise computed again for each use."""

    def __init__(self, rows: WeightedRows, v: Floats) -> None:
        self.rows = rows
        self.v = v
        self._kept: list[Floats] | None = None
        if rows.count <= MOST_HELD:
            self._kept = list(self)

    def __iter__(self) -> Iterator[Floats]:
        if self._kept is not None:
            return iter(self._kept)
        return map(np.concatenate, self._by_segment(lambda _, residuals: residuals, list))

    def summed(self, work: Callable[[Floats, Floats], Any]) -> Any:
        """The sum over all rows of a number or an array that is made from some rows' x and residuals."""
        return sum(self._by_segment(work, sum))

    def greatest(self, work: Callable[[Floats, Floats], float]) -> float:
        return float(max(self._by_segment(work, max)))

    def _by_segment(self, work: Callable[[Floats, Floats], Any], gather: Callable[..., Any]) -> Iterator[Any]:
        """One pass, on threads, in blocks that stay in the processor's cache."""

        @np.errstate(all="ignore")
        def run(segment: tuple[Floats, Floats | None]) -> Any:
            table, kept = segment
            return gather(
                work(table[span, :-2], self._of(table[span]) if kept is None else kept[span])
                for span in cached_spans(*table.shape)
            )

        return in_order(run, zip(self.rows.tables(), self._kept or repeat(None), strict=False), self.rows.store.threads)

    def _of(self, table: Floats) -> Floats:
        fitted = table[:, :-2] @ self.v
        return self.rows.targets(table) - fitted

    @cached_property
    def scale(self) -> float:
        """Huber's scale: the median absolute residual, made consistent for Gaussian noise."""
        median = quantile_of(lambda: map(np.abs, self), self.rows.count, 0.5)
        return max(median / _NORMAL_MAD, LEAST_SCALE)

    def mean(self, total_of: Callable[[Floats], float]) -> float:
        """Over the rows, of a quantity that is given as its total over some of them."""
        return float(sum(map(total_of, self))) / self.rows.count

    def moment(self, score: OfResiduals) -> Floats:
        """Xᵀ·score."""
        moment: Floats = self.summed(lambda x, residuals: np.dot(score(residuals), x))
        return moment

    def normal_equations(self, weight: OfResiduals, score: OfResiduals) -> tuple[Floats, Floats]:
        """Xᵀ·diag(weight)·X and Xᵀ·score, in one pass."""
        both = self.summed(lambda x, each: np.vstack([weighted_gram(x, weight(each)), np.dot(score(each), x)]))
        return both[:-1], both[-1]
