"""Newey and West's errors, which allow correlation between rows that are near each other in time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.blocks import Block
from linfit.design.conditions import Condition
from linfit.design.planning import Plan
from linfit.design.selection import one_group, request_with
from linfit.errors import DataError, pasteable, quoted, warning
from linfit.inference.sandwich import Sandwich
from linfit.inference.wald import Uncertainty
from linfit.numerics.linalg import Floats, square_root, stable_order
from linfit.reading import dates
from linfit.reading.column import Column
from linfit.reading.sample import ColumnSample, sample_if_any
from linfit.reading.source import CHUNK_BYTES, Source
from linfit.reading.table import Request, Table
from linfit.reading.values import levels_of, numbers_of
from linfit.summary.levels import Hashes, LevelIndex

_FEW_TIMES = 30
_YEAR = re.compile(r"(?i)(^|[^a-z])f?(year|yr|jahr|ann[ée]e|a[ñn]n?o)($|[^a-z])|(?-i:Year$)")
_BASE = 1000
_PARTS = ("quarter|qtr|q", "month|mon|mo", "week|wk", "day")  # of a year, from the largest
_PERIOD = re.compile(r"t|(?i:time|period|date|wave)")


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


def check_time_order(source: Source, plan: Plan) -> None:
    """One such column that rises or falls throughout each group settles it. It takes a pass, if there are any."""
    design = plan.design
    names = [name for name in source.columns if name not in (*source.repeated(), *design.targets, design.by)]
    samples = sample_if_any(source, names, ())[0]
    found = (_as_time(source, sample) for sample in samples.values())
    columns = {column.name: column for column in found if column}
    if not columns:
        return
    times = {name: [name] for name in columns}
    parts = [name for part in _PARTS for name, each in samples.items() if _is_part(each, part)]
    for year in [name for name in columns if _YEAR.search(name) and parts]:
        times = {f"I({' + '.join(_scaled([year, *parts]))})": [year, *parts], **times}
    dated = list(columns)
    columns |= {name: samples[name].stated for name in parts}
    texts = [] if design.by is None else [design.by]
    read = replace(design, columns={**design.columns, **columns})
    request = request_with(read, [], texts, [plan.where], CHUNK_BYTES)
    request = replace(request, columns={**dict.fromkeys(columns, "text"), **request.columns})
    job = _Ordering(request, plan.where, columns, times, None if design.by is None else design.columns[design.by])
    steps: dict[str, list[set[float]]] = {}
    for (name, _), run in (source.reduce(job, "checking the order") or {}).items():
        steps.setdefault(name, []).append(run.steps)
    changing = {name: signs for name, signs in steps.items() if any(each - {0} for each in signs)}
    if changing and not any(all(each <= {1} or each <= {-1} for each in signs) for signs in changing.values()):
        name = min(changing, key=lambda name: columns[times[name][0]].kind != "date")
        as_is = pasteable("--as-is", ",".join(name for name in dated if name in changing))
        raise DataError(
            f"{source.name}: column {quoted(times[name][0])} is out of order or repeats, so --se hac cannot take the "
            f"rows as one series in time. Pass {pasteable('--time', name)}, with --unit if a column tells several "
            f"series apart. If the rows are in time order as they stand, pass {as_is}."
        )


def _as_time(source: Source, sample: ColumnSample) -> Column | None:
    if sample.stated.as_is or sample.empty:
        return None
    if sample.formats:
        return None if dates.is_clock(sample.formats[0]) else sample.column(source)
    if patterns := sample.possible_date_formats:
        return replace(sample.stated, kind="date", date_format=patterns[0])
    is_year = _YEAR.search(sample.name) and re.fullmatch(r"[12]\d{3}(\.\d+)?", sample.example)
    is_period = _PERIOD.fullmatch(sample.name) and sample.example.isdecimal()
    return sample.stated if is_year or is_period else None


def _is_part(sample: ColumnSample, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, sample.name, re.IGNORECASE)) and sample.example.isdecimal()


def _scaled(names: list[str]) -> list[str]:
    """The terms of one number that orders a year and its parts."""
    written = [name if name.isidentifier() else f"`{name}`" for name in names]
    return [f"{_BASE**power}*{name}" if power else name for power, name in enumerate(written[::-1])][::-1]


class _Run(NamedTuple):
    first: float
    last: float
    steps: set[float]  # the signs of the changes from one row to the next


_Runs = dict[tuple[str, str], _Run]  # by column and group


@dataclass(frozen=True)
class _Ordering:
    request: Request
    where: Condition | None
    columns: Mapping[str, Column]
    times: Mapping[str, list[str]]  # the columns that make up each
    by: Column | None

    def map(self, table: Table) -> _Runs:
        table = self.where.apply(table) if self.where else table
        groups = one_group(len(table.lines)) if self.by is None else levels_of(table, self.by)
        found = {}
        numbers = {name: numbers_of(table, column, strict=False) for name, column in self.columns.items()}
        for name, parts in self.times.items():
            values = reduce(lambda larger, part: larger * _BASE + part, (numbers[each] for each in parts))
            rows = np.flatnonzero(~np.isnan(values) & (groups.codes >= 0))
            rows = rows[stable_order(groups.codes[rows])]
            for own in np.split(rows, np.flatnonzero(np.diff(groups.codes[rows])) + 1) if len(rows) else ():
                steps = set(np.unique(np.sign(np.diff(values[own]))).tolist())
                found[name, groups.names[groups.codes[own[0]]]] = _Run(values[own[0]], values[own[-1]], steps)
        return found

    def merge(self, first: _Runs, second: _Runs) -> _Runs:
        for key, run in second.items():
            if (known := first.get(key)) is not None:
                run = _Run(known.first, run.last, {*known.steps, *run.steps, float(np.sign(run.first - known.last))})
            first[key] = run
        return first
