"""Before the file's order is taken for that of time, hold it against the file's own dates and years."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from linfit.design.conditions import Condition
from linfit.design.planning import Plan
from linfit.design.selection import one_group, request_with
from linfit.errors import DataError, pasteable, quoted
from linfit.reading import dates
from linfit.reading.column import Column
from linfit.reading.sample import ColumnSample, sample_if_any
from linfit.reading.source import CHUNK_BYTES, Source
from linfit.reading.table import Request, Table
from linfit.reading.values import levels_of, numbers_of

_YEAR = re.compile(r"(?i)(^|[^a-z])f?(year|yr|jahr|ann[ée]e|a[ñn]n?o)($|[^a-z])|(?-i:Year$)")
_BASE = 1000
_PARTS = ("quarter|qtr|q", "month|mon|mo", "week|wk", "day")  # of a year, from the largest
_PERIOD = re.compile(r"t|(?i:time|period|date|wave)")


def check_time_order(source: Source, plan: Plan) -> None:
    """One such column that rises or falls throughout each group settles it. It takes a pass, if there are any."""
    design = plan.design
    names = [name for name in source.columns if name not in (*source.repeated(), *design.targets, design.by)]
    samples = sample_if_any(source, names, ())[0]
    found = (_as_time(source, sample, name in design.numbers) for name, sample in samples.items())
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


def _as_time(source: Source, sample: ColumnSample, in_model: bool) -> Column | None:
    if sample.stated.as_is or sample.empty:
        return None
    if sample.formats:
        return None if dates.is_clock(sample.formats[0]) else sample.column(source)
    if pattern := sample.possible_date_format:
        return replace(sample.stated, kind="date", date_format=pattern)
    is_year = _YEAR.search(sample.name) and re.fullmatch(r"[12]\d{3}(\.\d+)?", sample.example)
    is_period = _PERIOD.fullmatch(sample.name) and sample.example.isdecimal() and not in_model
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
            rows = rows[groups.codes[rows].argsort(kind="stable")]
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
