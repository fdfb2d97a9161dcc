"""Find the rows that are totals, subtotals or averages of other rows, and have the source leave them out.

An ordinary pass only watches for signs of them. If there are any, each labelled row is held against the sums of the
rows that it might cover: those above or below it, or those that share its other labels.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from linfit.errors import DataError, pasteable, quoted, ticked
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.source import Source
from linfit.reading.watch import MEAN_WORDS, ROUNDED_SUM, RowRule
from linfit.summary.total_survey import BARE, Label, Row, SummingPeers, Survey, Surveying, powers

_LABEL_COLUMNS = 3  # that are loaded only to look for labels
_REACH = 60  # labelled rows on either side of one, at which the rows that it covers may begin or end
_PEER_ROWS = 20  # of each label
_PEER_LABELS = 20
_NO_ACCIDENT = 1e-3  # chances that a row matches by accident
_UNLIKELY = 0.05
_SURE = re.compile(r"(?i)\W*(grand |sub-? ?)totals?\W*")  # no firm is called so
_MEAN = re.compile(rf"(?i)\b({MEAN_WORDS})\b")

Result = TypeVar("Result")


def without_totals(source: Source, read: Callable[[], Result]) -> Result:
    """Read the source, and again if it proves to hold totals. They may also be why the first attempt failed."""
    worded = [name for name, each in source.declarations().items() if each.worded and not source.stated(name).as_is]
    source.watch = replace(source.watch, labels=worded[:_LABEL_COLUMNS])
    try:
        result = read()
    except DataError:
        if not (source.seen.labelled and source.repeatable and _found_some(source)):
            raise
    else:
        if not (source.seen.suggests_totals and _found_some(source)):
            source.watch = replace(source.watch, labels=None, summed=())
            return result
    return read()


def _found_some(source: Source) -> bool:
    """Give the source a rule for each kind of total that it holds."""
    if not source.repeatable:
        raise DataError(
            f"{source.name} may hold rows of totals, and is too long to be read again. Pass a file instead."
        )
    mentions = source.watch.mentions
    source.watch = replace(source.watch, labels=None, summed=(), mentions={})
    job = Surveying.of(source)
    survey = source.reduce(job, "checking totals") if job.measures else None
    with np.errstate(all="ignore"):
        rules = list(_Judge(source, job, survey, mentions).rules()) if survey else []
    source.watch = replace(source.watch, rules=rules, mentions=mentions)
    source.seen.labelled = False
    return bool(rules)


class _Match(NamedTuple):
    """How one row compares with each of some blocks of rows."""

    telling: Integers  # measures that it has, less those that are constant in the block and equal to its own
    sums: Integers  # of those, the ones that are the block's sum
    means: Integers  # and the others that are its mean
    chance: Floats  # that so many match by accident
    rows: Floats

    @property
    def whole(self) -> Mask:
        result: Mask = (self.sums + self.means == self.telling) & (self.telling > 0)
        return result

    @property
    def beyond_accident(self) -> Mask:
        """A total may also hold ratios, which are neither."""
        enough = np.where(self.sums > 0, 3, 2) * (self.sums + self.means) >= self.telling + (self.sums == 0)
        result: Mask = enough & (self.rows > 1) & (self.chance * self.telling * len(self.rows) < _NO_ACCIDENT)
        return result


class _Judge:
    def __init__(self, source: Source, job: Surveying, survey: Survey, mentions: Mapping[str, frozenset[str]]) -> None:
        self._source = source
        self._job = job
        self._survey = survey
        self._mentions = mentions
        self._columns = {column.name: column for column in job.columns}
        self._rows: dict[Label, list[Row]] = defaultdict(list)
        for row in survey.labelled:
            assert row.label is not None
            self._rows[row.label].append(row)
        nothing = np.zeros_like(survey.sums)
        self._parts = dict(zip(survey.ends, pairwise([nothing, *survey.ends.values()]), strict=True))
        edges = np.array([nothing, *survey.ends.values(), *(row.before for row in survey.labelled)])
        self._sizes, firsts = np.unique(edges[:, 0].sum(axis=1), return_index=True)
        self._edges = edges[firsts]  # the sums up to each place at which a block may begin or end
        self._labelled = sum((powers(row.values) for row in survey.labelled), nothing)
        count, total, squares = survey.sums
        self._mean = total / count
        self._spread = np.sqrt(np.maximum(squares / count - self._mean**2, 0))

    def rules(self) -> Iterator[RowRule]:
        """A label is a total's if most of its rows are totals. Under any other, only a grand total is left out."""
        totals = {label for label, rows in self._rows.items() if _most([self._covers_a_run(row) for row in rows])}
        totals |= self._covering_peers(totals)
        totals |= self._following(totals)
        texts: dict[str, list[str]] = defaultdict(list)
        for (name, text), rows in self._rows.items():
            if self._is_kept(name, text):
                continue
            if (name, text) in totals:
                texts[name].append(text)
                continue
            for row in rows:
                others = self._around(row)
                if self._match(
                    row, np.concatenate([others, others + self._labelled - powers(row.values)])
                ).beyond_accident.any():
                    yield self._rule(row, name)
                elif _SURE.fullmatch(text) or (len(rows) == 1 and BARE.fullmatch(text) and self._towers(row)):
                    yield self._rule(row, name, "though its numbers are not the sums of other rows")
        yield from (RowRule({name: own}) for name, own in texts.items())
        yield from self._unlabelled()

    def _match(self, row: Row, blocks: Floats) -> _Match:
        count, total, squares = blocks.swapaxes(0, 1)
        values = row.values
        mean = total / count
        step = np.array([_rounding(value) for value in values.tolist()])
        drift = np.where(step == 0.5, np.inf, step * count + 1e-6 * np.abs(total))  # 1200 may be rounded to hundreds
        slack = step + np.minimum(ROUNDED_SUM * np.abs(total), drift)
        is_sum = (np.abs(values - total) <= slack) & (total != 0) & (count > 1)
        is_mean = (np.abs(values - mean) <= step + 1e-9 * np.abs(mean)) & ~is_sum
        idle = is_mean & (squares / count - mean**2 <= 1e-12 * mean**2) & (count > 1)
        is_mean &= ~idle
        density = 0.4 / self._spread / (1 + ((values - self._mean) / self._spread) ** 2 / 3) ** 2  # Student's, 3 df
        chances = np.minimum(2 * np.where(is_sum, slack, step) * np.nan_to_num(density), 1)
        return _Match(
            (~np.isnan(values) & (count > 0) & ~idle).sum(axis=1),
            is_sum.sum(axis=1),
            is_mean.sum(axis=1),
            np.where(is_sum | is_mean, chances, 1).prod(axis=1),
            count.max(axis=1),
        )

    def _runs(self, row: Row, reach: int) -> Floats:
        """The sums of runs of rows that end just above this one, or begin just below it."""
        place = int(self._sizes.searchsorted(row.before[0].sum()))
        above = row.before - self._edges[max(place - reach, 0) : place]
        return np.concatenate([above, self._edges[place + 1 : place + 1 + reach] - row.before])

    def _around(self, row: Row) -> Floats:
        """The sums of its part, and of the whole table."""
        begin, end = self._parts[row.part]
        return np.array([end - begin, self._survey.sums])

    def _covers_a_run(self, row: Row) -> bool:
        nearest = np.concatenate([self._runs(row, 1), self._around(row)])
        return self._covers(row, nearest) or bool(self._match(row, self._runs(row, _REACH)).beyond_accident.any())

    def _covers(self, row: Row, blocks: Floats) -> bool:
        """These are the blocks that a total would most likely cover, so a match of all its numbers needs less proof."""
        assert row.label is not None
        match = self._match(row, blocks)
        bare = bool(BARE.fullmatch(row.label[1]))
        unlikely = match.chance < _UNLIKELY
        plausible = (match.sums > 0) & (bare | (match.sums > 1) | unlikely)
        if _MEAN.search(row.label[1]):
            at_an_end = any(np.array_equal(row.before, edge) for edge in self._parts[row.part])
            plausible |= unlikely | ((bare and at_an_end and len(self._rows[row.label]) == 1) & (match.means > 1))
        return bool((match.beyond_accident | (match.whole & plausible & (match.rows > 1))).any())

    def _covering_peers(self, totals: set[Label]) -> set[Label]:
        """In a long table, the total of one year lies anywhere, and covers the other rows of that year."""
        keys = {label: self._keys(label) for label, rows in self._rows.items() if label not in totals and len(rows) > 1}
        keys = dict([(label, own) for label, own in keys.items() if own][:_PEER_LABELS])
        rows = {label: self._rows[label][:_PEER_ROWS] for label in keys}
        sums = self._source.reduce(SummingPeers(self._job, keys, rows), "checking totals") if keys else None
        return {
            label
            for label, blocks in (sums or {}).items()
            if _most([self._covers(row, block[None]) for row, block in zip(rows[label], blocks, strict=True)])
        }

    def _keys(self, label: Label) -> list[str]:
        """The first columns that tell the rows of this label apart. None if that takes a column of fractions."""
        rows = self._rows[label]
        keys: list[str] = []
        for name, column in self._columns.items():
            cells = {row.cells[name] for row in rows}
            if len(cells) == 1:
                continue
            if column is self._job.measures[-1] or (column.kind == "number" and not all(map(str.isdecimal, cells))):
                break
            keys.append(name)
            if len({tuple(row.cells[key] for key in keys) for row in rows}) == len(rows):
                return keys
        return []

    def _following(self, totals: set[Label]) -> set[Label]:
        """What is no data once these labels are totals': a median next to a mean, and the subtotal of one row."""
        columns = {name for name, _ in totals}
        edges = {row.before.tobytes() for label in totals for row in self._rows[label]}

        def follows(row: Row) -> bool:
            match = self._match(row, self._runs(row, 1))
            return row.before.tobytes() in edges if row.is_statistic else bool((match.whole & (match.rows == 1)).any())

        return {label for label, rows in self._rows.items() if label[0] in columns and all(map(follows, rows))}

    def _towers(self, row: Row) -> bool:
        """Whether most of its numbers are near the sums of all others or beyond, as when some rows were cut out."""
        count, total, _ = self._around(row)[0]
        known = ~np.isnan(row.values) & (count > 2) & (total > 0)
        return _most((row.values >= 0.9 * total)[known].tolist())

    def _unlabelled(self) -> Iterator[RowRule]:
        """With no label to go by, it takes the sums of several columns, and rows that do not simply double."""
        name = next(
            (name for name, column in self._columns.items() if column.kind == "text"), next(iter(self._columns))
        )
        for row in {row.number: row for row in self._survey.outstanding.values()}.values():
            blocks = self._around(row) - powers(row.values)
            match = self._match(row, blocks)
            doubling = np.isclose(3 * blocks[:, 2], blocks[:, 1] ** 2, rtol=0.05).sum(axis=1)
            found = match.beyond_accident & (match.sums > np.maximum(doubling, 1)) & (match.rows > 3)
            if found.any() and not self._is_kept(name, row.cells[name]):
                yield self._rule(
                    row,
                    name,
                    "" if (found & match.whole).any() else "since several of its numbers are the sums of their columns",
                )

    def _is_kept(self, name: str, text: str) -> bool:
        return self._columns[name].as_is or text in self._mentions.get(name, ())

    def _rule(self, row: Row, name: str, doubt: str = "") -> RowRule:
        """For this row alone. `name` is the column that has its label, or might have had one."""
        text = row.cells[name]
        cells = {each: [row.cells[each]] for each in (name, *(column.name for column in self._job.measures[-3:]))}
        if not doubt:
            return RowRule(cells)
        remedy = "Delete it"
        if text and self._columns[name].kind == "text" and '"' not in text:
            remedy = "Pass " + pasteable("--where", f'{ticked(name)} != "{text}"')
        return RowRule(
            cells,
            f"the row with {quoted(text)} in column {quoted(name)} may be a total, {doubt}. "
            f"{remedy} if it is, or pass {pasteable('--as-is', name)} if it is data.",
        )


def _most(truths: Sequence[bool]) -> bool:
    return 2 * sum(truths) > len(truths)


def _rounding(value: float) -> float:
    """Half a unit of the last digit that is written."""
    return next((0.5 * 10.0**-digits for digits in range(13) if round(value, digits) == value), 0.0)
