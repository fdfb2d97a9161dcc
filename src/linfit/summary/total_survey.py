"""The passes that gather what is needed to judge totals: the labelled rows, and the sums of the rows around them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np

from linfit.errors import DataError
from linfit.numerics.linalg import Floats
from linfit.reading import arrays
from linfit.reading.column import Column, tidy
from linfit.reading.sample import sample_if_any
from linfit.reading.source import CHUNK_BYTES, Source
from linfit.reading.table import Request, Table
from linfit.reading.values import levels_of, numbers_of
from linfit.reading.watch import LABEL_COLUMNS, MEAN_WORDS, STATISTIC_WORDS, SUM_WORDS, RowRule, label_cells

BARE = re.compile(rf"(?i)\W*(grand |overall )?({SUM_WORDS}|{MEAN_WORDS})\W*")
_STATISTIC = re.compile(  # some of these words count only beside another label
    rf"(?i)\W*({STATISTIC_WORDS}|mode|range|count|anzahl|n|var(iance)?|s\.?[de]\.?m?|std"
    r"|highest|lowest|\d\d?%|(percent |share )?of total|intercept)\W*"
)
_KEPT_ROWS = 200  # of each label

Label = tuple[str, str]  # a column, and its text


@dataclass(frozen=True, eq=False)
class Row:
    part: int
    number: int  # among all rows
    label: Label | None
    cells: Mapping[str, str]
    values: Floats  # of the measures
    before: Floats  # the sums of the earlier rows that have no label, and of all the earlier rows

    @property
    def is_statistic(self) -> bool:
        """Whether it is a median or the like."""
        return self.label is not None and bool(_STATISTIC.fullmatch(self.label[1]))


@dataclass
class Survey:
    """Of the rows so far. An array of sums holds the count, the sum and the sum of squares of each measure."""

    count: int
    sums: Floats  # of the rows that have no label, and of all rows
    ends: dict[int, Floats]  # what `sums` was at the end of each part
    labelled: list[Row] = field(default_factory=list)  # in order
    # Of each part's other rows: the "first", the "last", and by a measure's place, that in which it is largest.
    outstanding: dict[tuple[int, str | int], Row] = field(default_factory=dict)
    times: Counter[Label | None] = field(default_factory=Counter)


class Blocks:
    """The sums of the blocks of rows that a labelled row may cover.

    They lack the rows of these `totals`, or with None, every row that has a label.
    """

    def __init__(self, survey: Survey, totals: Set[Label] | None) -> None:
        layer = int(totals is not None)
        removed = nothing = np.zeros_like(survey.sums[0])
        removed_by = dict.fromkeys(survey.ends, nothing)  # in each part
        self._sides: dict[Row, tuple[Floats, Floats]] = {}  # the sums up to each row, without it and with it
        for row in survey.labelled:
            own = layer * powers(row.values)
            before = row.before[layer] - removed
            if totals and row.label in totals:
                removed, removed_by[row.part], own = removed + own, removed_by[row.part] + own, nothing
            self._sides[row] = before, before + own
        ends = [
            end[layer] - gone for end, gone in zip(survey.ends.values(), accumulate(removed_by.values()), strict=True)
        ]
        self.parts = dict(zip(survey.ends, pairwise([nothing, *ends]), strict=True))
        self._ends = [nothing, *ends]
        self._totals = totals
        self._edges: dict[str, tuple[Floats, Floats]] = {}

    def runs(self, row: Row, reach: int) -> Floats:
        """Those that end just above it, or begin just below it."""
        assert row.label is not None
        sizes, edges = self._edges_for(row.label[0])
        before, after = self._sides[row]
        first, last = sizes.searchsorted([before[0].sum(), after[0].sum()]).tolist()
        return np.concatenate([before - edges[max(first - reach, 0) : first], edges[last + 1 :][:reach] - after])

    def around(self, row: Row) -> Floats:
        """The other rows of its part, and of the whole table."""
        begin, end = self.parts[row.part]
        before, after = self._sides.get(row) or (0, powers(row.values))
        blocks: Floats = np.array([end - begin, self._ends[-1]]) - (after - before)
        return blocks

    def is_at_an_end(self, row: Row) -> bool:
        """Whether no row of these blocks lies between it and its part's beginning, or its end."""
        return any((side[0] == end[0]).all() for side, end in zip(self._sides[row], self.parts[row.part], strict=True))

    def _edges_for(self, name: str) -> tuple[Floats, Floats]:
        """The sizes and sums up to each place at which a block may begin or end, for a label in this column."""
        if name not in self._edges:
            rows = (row for row in self._sides if row.label and self._bounds(row.label, name))
            edges = np.array([*self._ends, *(side for row in rows for side in self._sides[row])])
            sizes, firsts = np.unique(edges[:, 0].sum(axis=1), return_index=True)
            self._edges[name] = sizes, edges[firsts]
        return self._edges[name]

    def _bounds(self, label: Label, name: str) -> bool:
        return self._totals is None or label in self._totals or label[0] == name


@dataclass(frozen=True)
class Surveying:
    """The job that makes a survey."""

    columns: Sequence[Column]  # the first ones of the table

    @classmethod
    def of(cls, source: Source) -> "Surveying":
        repeated = source.repeated()
        names = [name for name in source.columns[:LABEL_COLUMNS] if name not in repeated]
        columns = []
        for sample in sample_if_any(source, names, ())[0].values():
            column = replace(sample.stated, kind="text")
            with suppress(DataError):  # a column that cannot be read is refused only where it is used
                column = column if sample.empty else sample.column(source)
            columns.append(column)
        return cls(columns)

    @property
    def request(self) -> Request:
        return Request({column.name: "text" for column in self.columns}, CHUNK_BYTES)

    @property
    def measures(self) -> list[Column]:
        return [column for column in self.columns if column.kind == "number"]

    def values(self, table: Table) -> Floats:
        return np.column_stack([numbers_of(table, column, strict=False) for column in self.measures])

    def cells(self, table: Table, row: int) -> dict[str, str]:
        return {column.name: tidy(table.columns[column.name][row].as_py()) for column in self.columns}

    def rule(self, cells: Mapping[str, str], name: str) -> RowRule:
        """For one row alone. `name` is the column that has its label, or might have had one."""
        return RowRule({each: [cells[each]] for each in (name, *(column.name for column in self.measures[-3:]))})

    @property
    def texts(self) -> list[str]:
        return [column.name for column in self.columns if column.kind == "text"]

    def map(self, table: Table) -> Survey:
        part = table.key[0]
        values = self.values(table)
        labels = self._labels(table)
        plain = values.copy()
        plain[list(labels)] = np.nan
        running = np.zeros((len(values) + 1, 2, 3, values.shape[1]))
        powers(np.stack([plain, values], axis=1)).cumsum(axis=0, out=running[1:])

        def kept(row: int) -> Row:
            return Row(part, row, labels.get(row), self.cells(table, row), values[row].copy(), running[row].copy())

        survey = Survey(len(values), running[-1].copy(), {part: running[-1].copy()})
        for row, label in sorted(labels.items()):
            survey.times[label] += 1
            if survey.times[label] <= _KEPT_ROWS or row == len(values) - 1:
                survey.labelled.append(kept(row))
        if len(rows := np.flatnonzero(~np.isnan(plain).all(axis=1))):
            places: dict[str | int, int] = {"first": rows[0], "last": rows[-1]}
            places |= {measure: rows[np.nan_to_num(np.abs(plain[rows, measure])).argmax()] for measure in (0, -1)}
            survey.outstanding = {(part, kind): kept(int(row)) for kind, row in places.items()}
        return survey

    def merge(self, first: Survey, second: Survey) -> Survey:
        def moved(row: Row) -> Row:
            return replace(row, number=first.count + row.number, before=first.sums + row.before)

        first.labelled += [
            moved(row)
            for row in second.labelled
            if first.times[row.label] < _KEPT_ROWS or row.number == second.count - 1
        ]
        for (part, kind), row in second.outstanding.items():
            known = first.outstanding.get((part, kind))
            larger = known and isinstance(kind, int) and abs(row.values[kind]) > abs(known.values[kind])
            if known is None or kind == "last" or larger:
                first.outstanding[part, kind] = moved(row)
        first.ends |= {part: first.sums + sums for part, sums in second.ends.items()}
        first.times.update(second.times)
        first.count += second.count
        first.sums = first.sums + second.sums
        return first

    def _labels(self, table: Table) -> dict[int, Label]:
        """By row. Of two in one row, the later column's is the narrower."""
        found: dict[int, Label] = {}
        for column in self.columns:
            cells = table.columns[column.name]
            rows = np.flatnonzero(label_cells(cells))
            texts = cells.take(arrays.from_numbers(rows)).to_pylist()
            found |= {row: (column.name, tidy(text)) for row, text in zip(rows.tolist(), texts, strict=True)}
        for row, (name, text) in list(found.items()):
            cells = table.columns[name]
            for step in (-1, 1) if BARE.fullmatch(text) or _STATISTIC.fullmatch(text) else ():
                beside = row + step
                while 0 <= beside < len(cells) and beside not in found and _STATISTIC.fullmatch(cells[beside].as_py()):
                    found[beside] = (name, tidy(cells[beside].as_py()))
                    beside += step
        return found


@dataclass(frozen=True)
class SummingPeers:
    """For each of some labelled rows, sums those that agree with it in some key columns, as in a long table."""

    surveying: Surveying
    keys: Mapping[Label, Sequence[Sequence[str]]]  # some choices of columns
    rows: Mapping[Label, Sequence[Row]]

    @property
    def request(self) -> Request:
        return self.surveying.request

    def map(self, table: Table) -> dict[Label, Floats]:
        terms = powers(self.surveying.values(table))
        found = {}
        for label, choices in self.keys.items():
            peers = ~label_cells(table.columns[label[0]])
            names = {name for keys in choices for name in keys}
            columns = {name: levels_of(table, Column(name, "text", not_na=("", "NA"))) for name in names}
            codes = {name: {level: code for code, level in enumerate(each.names)} for name, each in columns.items()}
            sums = []
            for row in self.rows[label]:
                same = {name: each.codes == codes[name].get(row.cells[name], -1) for name, each in columns.items()}
                masks = (np.logical_and.reduce([peers, *(same[name] for name in keys)]) for keys in choices)
                sums.append([terms[each].sum(axis=0) for each in masks])
            found[label] = np.array(sums)
        return found

    def merge(self, first: dict[Label, Floats], second: dict[Label, Floats]) -> dict[Label, Floats]:
        return {label: sums + second[label] for label, sums in first.items()}


def powers(values: Floats) -> Floats:
    """What each row of measures adds to an array of sums."""
    known = np.nan_to_num(values)
    return np.stack([~np.isnan(values), known, known * known], axis=-2)
