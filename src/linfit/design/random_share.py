"""A random share of the rows, or of whole clusters, as a condition for --holdout."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from linfit.design.conditions import Condition, kept_rows, no_row_meets
from linfit.design.design import Design
from linfit.design.learning import scrambled
from linfit.design.selection import request_with
from linfit.errors import DataError, Note, UsageError, counted, note, quoted
from linfit.numerics.linalg import Integers, Mask
from linfit.reading.source import Source
from linfit.reading.table import Key, Request, Table
from linfit.reading.values import levels_of

_EVERY_ROW = Condition(("number", 1.0), {}, {})


@dataclass(frozen=True)
class RandomShare(Condition):
    """Its expression is that of --where. Which of those rows it holds in depends only on the seed and their number."""

    cluster: str | None
    share: float
    seed: int
    count: int = 0  # of rows or clusters
    before: Mapping[Key, int] | None = None  # the rows above each chunk
    clusters: frozenset[str] = frozenset()  # those that are held out

    @classmethod
    def drawn(
        cls, source: Source, design: Design, where: Condition | None, share: float, seed: int, size: int
    ) -> "RandomShare":
        """It takes one pass, in chunks of the `size` of later ones. Of two cluster columns it uses the first."""
        base, cluster = where or _EVERY_ROW, next(iter(design.clusters), None)
        if cluster in design.absorbed_columns:
            raise UsageError(
                f"--holdout {share:.0%} would hold out whole clusters of {quoted(cluster)}, and their absorbed effects "
                "would be unknown. Give --holdout a condition, or drop --cluster to measure the error."
            )
        kinds = {**base.kinds, **{name: design.columns[name] for name in design.clusters[:1]}}
        found = cls(base.expression, kinds, base.markers, cluster, share, seed)
        request = request_with(design, design.numbers[:1], [], [found], size)
        rows, levels = source.reduce(_Counting(request, found), "counting") or ({}, set())
        if where and not any(rows.values()):
            raise no_row_meets("--where", source)
        found = replace(found, count=len(levels) if cluster else sum(rows.values()))
        if not 0 < round(share * found.count) < found.count:
            whole = counted(found.count, "cluster" if cluster else "row")
            raise DataError(f"--holdout {share:.0%} of {whole} would be none of them, or all. Choose another share.")
        if cluster:
            names = np.random.default_rng(seed).permutation(sorted(levels))[: round(share * found.count)]
            return replace(found, clusters=frozenset(names.tolist()))
        return replace(found, before=dict(zip(rows, accumulate(rows.values(), initial=0), strict=False)))

    @property
    def notes(self) -> list[Note]:
        whole = f"{len(self.clusters):,} of the {self.count:,} clusters of {quoted(self.cluster or '')}"
        return [note(f"held out {whole}.")] if self.cluster else []

    @cached_property
    def texts(self) -> list[str]:
        return [*self._read("level"), *filter(None, [self.cluster])]

    def within(self, other: Condition | None) -> Condition:
        return self

    def passes(self, table: Table) -> Mask:
        """Which rows --where keeps."""
        return np.broadcast_to(super().holds(table), len(table.lines))

    def holds(self, table: Table) -> Mask:
        passed = self.passes(table)
        if self.cluster is None:
            assert self.before is not None
            return passed & self._chosen(self.before[table.key] + passed.cumsum() - 1)
        found = np.zeros(len(passed), bool)
        levels = levels_of(kept_rows(table, passed), self.kinds[self.cluster])
        found[passed] = np.array([*(name in self.clusters for name in levels.names), False])[levels.codes]
        return found

    def _chosen(self, numbers: Integers) -> Mask:
        """The rows are cut into equal runs from a random start, and one is drawn from each. So the share is exact."""
        held = round(self.share * self.count)
        runs = min(held, self.count - held)
        places = (numbers + np.random.default_rng(self.seed).integers(self.count)) % self.count
        short, longer = divmod(self.count, runs)  # so many runs have one row more
        is_long = places < longer * (short + 1)
        run, seat = np.divmod(np.where(is_long, places, places - longer), short + is_long)
        drawn: Mask = seat == scrambled(run, self.seed) % (short + is_long).astype(np.uint64)
        return drawn if runs == held else ~drawn


@dataclass(frozen=True)
class _Counting:
    """The rows that --where keeps of each chunk, and their clusters."""

    request: Request
    share: RandomShare

    def map(self, table: Table) -> tuple[dict[Key, int], set[str]]:
        kept = kept_rows(table, self.share.passes(table))
        if self.share.cluster is None:
            return {table.key: len(kept.lines)}, set()
        levels = levels_of(kept, self.share.kinds[self.share.cluster])
        return {table.key: len(kept.lines)}, {
            levels.names[code] for code in np.unique(levels.codes).tolist() if code >= 0
        }

    def merge(
        self, first: tuple[dict[Key, int], set[str]], second: tuple[dict[Key, int], set[str]]
    ) -> tuple[dict[Key, int], set[str]]:
        first[0].update(second[0])
        first[1].update(second[1])
        return first
