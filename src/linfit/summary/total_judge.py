"""Judge which rows are totals, subtotals or averages.

Each labelled row is held against the sums of the rows that it might cover: those above or below it, or those that share
its other labels. Then the numbers alone are searched for what no label shows.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit.errors import DataError, pasteable, quoted, ticked
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.numerics.sums import ROUNDED_SUM, rounding
from linfit.reading.source import Source
from linfit.reading.watch import MEAN_WORDS, SUM_WORDS, RowRule, Watch
from linfit.summary import subtotals
from linfit.summary.total_survey import BARE, Blocks, Label, Row, SummingPeers, Survey, Surveying

_REACH = 60  # labelled rows on either side of one, at which the rows that it covers may begin or end
_PEER_ROWS = 20  # of each label
_PEER_LABELS = 20
_NO_ACCIDENT = 1e-3  # chances that a row matches by accident
_UNLIKELY = 0.05
_SURE = re.compile(r"(?i)\W*(grand |sub-? ?)totals?\W*")  # no firm is called so
_MEAN = re.compile(rf"(?i)\b({MEAN_WORDS})\b")
_SUM = re.compile(rf"(?i)\b({SUM_WORDS})\b")


def give_rules(source: Source) -> bool:
    """Give the source a rule for each kind of total that it holds, and say whether it holds any."""
    if not source.repeatable:
        raise DataError(
            f"{source.name} may hold rows of totals, and is too long to be read again. Pass a file instead."
        )
    watch, seen = source.watch, source.seen
    source.watch = Watch()
    job = Surveying.of(source)
    rules = _judged(source, job, watch.mentions) if seen.suggests_totals and job.measures else []
    sure = [rule for rule in rules if rule.doubt is None]
    source.watch = Watch(rules=sure)
    if seen.suggests_subtotals and (found := subtotals.rules(source, job, watch)):
        source.watch = Watch(rules=[*sure, *found])
        rules = [*sure, *found, *_judged(source, job, watch.mentions)]
    source.watch = Watch(rules=rules, mentions=watch.mentions)
    source.seen.labelled = False
    return bool(rules)


def _judged(source: Source, job: Surveying, mentions: Mapping[str, frozenset[str]]) -> list[RowRule]:
    """A total with no label would spoil the sums of the runs beside it, so the others are judged without it."""
    survey = source.reduce(job, "checking totals")
    if survey is None:
        return []
    with np.errstate(all="ignore"):
        judge = _Judge(source, job, survey, mentions)
        nameless = list(judge.unlabelled())
        if survey.labelled and (sure := [rule for rule in nameless if rule.doubt is None]):
            source.watch = Watch(rules=[*source.watch.rules, *sure])
            judge = _Judge(source, job, source.reduce(job, "checking totals") or survey, mentions)
        return [*judge.labelled(), *nameless]


class _Match(NamedTuple):
    """How one row compares with each of some blocks of rows."""

    telling: Integers  # measures that it has, less those that are constant in the block and equal to its own
    sums: Integers  # of those, the ones that are the block's sum
    means: Integers  # and the others that are its mean
    chance: Floats  # that so many match by accident
    rows: Floats
    tries: int  # blocks, times the labels that are held against as many

    @property
    def whole(self) -> Mask:
        result: Mask = (self.sums + self.means == self.telling) & (self.telling > 0)
        return result

    @property
    def beyond_accident(self) -> Mask:
        """A total may also hold ratios, which are neither."""
        enough = np.where(self.sums > 0, 3, 2) * (self.sums + self.means) >= self.telling + (self.sums == 0)
        enough |= self.sums > 1
        result: Mask = enough & (self.rows > 1) & (self.chance * self.tries < _NO_ACCIDENT)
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
        self._plain = Blocks(survey, None)
        count, total, squares = survey.sums[0]
        self._mean = total / count
        self._spread = np.sqrt(np.maximum(squares / count - self._mean**2, 0))

    def labelled(self) -> Iterator[RowRule]:
        """A label is a total's if most of its rows are totals. Under any other, only a grand total is left out."""
        totals = self._covering_runs(self._plain, set())
        while found := self._covering_runs(rest := Blocks(self._survey, totals), totals):
            totals |= found
        totals |= self._covering_peers(totals)
        totals |= self._covering_all(totals)
        totals |= self._following(totals)
        texts: dict[str, list[str]] = defaultdict(list)
        doubted: list[Row] = []
        for (name, text), rows in self._rows.items():
            if self._is_kept(name, text):
                continue
            if (name, text) in totals:
                texts[name].append(text)
                continue
            for row in rows:
                match = self._match(row, np.concatenate([self._plain.around(row), rest.around(row)]))
                if (match.beyond_accident & ((match.sums > 0) | (len(rows) <= len(rest.parts)))).any():
                    yield self._job.rule(row.cells, name)
                elif self._is_doubtful(row, rows):
                    doubted.append(row)
        yield from (RowRule({name: own}) for name, own in texts.items())
        for row in doubted:
            assert row.label is not None
            name = row.label[0]
            alike = [each.cells[name] for each in doubted if each.label and each.label[0] == name]
            why = (
                "a summary of the other rows" if row.is_statistic else "a total, though it is not the sum of other rows"
            )
            yield self._doubt(row, name, why, alike)

    def _match(self, row: Row, blocks: Floats) -> _Match:
        count, total, squares = blocks.swapaxes(0, 1)
        values = row.values
        mean = total / count
        step = np.array([rounding(value) for value in values.tolist()])
        drift = np.where(step == 0.5, np.inf, step * count + 1e-6 * np.abs(total))  # 1200 may be rounded to hundreds
        slack = step + np.minimum(ROUNDED_SUM * np.abs(total), drift)
        is_sum = (np.abs(values - total) <= slack) & (total != 0) & (count > 1)
        is_mean = (np.abs(values - mean) <= step + 1e-9 * np.abs(mean)) & ~is_sum
        idle = is_mean & (squares / count - mean**2 <= 1e-12 * mean**2) & (count > 1)
        is_mean &= ~idle
        density = 0.4 / self._spread / (1 + ((values - self._mean) / self._spread) ** 2 / 3) ** 2  # Student's, 3 df
        # Small values of a skewed column, and neighbours in a sorted one, lie far closer than its spread suggests.
        near = np.fmax(0.5 / np.abs(values), np.where(is_mean, 0.4 / np.sqrt(squares / count - mean**2), 0))
        miss = np.where(is_sum, np.maximum(np.abs(values - total), step), step)
        chances = np.minimum(2 * miss * np.fmax(density, near), 1)
        telling = (~np.isnan(values) & (count > 0) & ~idle).sum(axis=1)
        matched = (is_sum | is_mean).sum(axis=1)
        ways = np.array(list(map(math.comb, telling.tolist(), matched.tolist())))
        return _Match(
            telling,
            is_sum.sum(axis=1),
            is_mean.sum(axis=1),
            np.where(is_sum | is_mean, chances, 1).prod(axis=1) * ways,
            count.max(axis=1),
            len(blocks) * max(len(self._rows), 1),
        )

    def _covering_runs(self, blocks: Blocks, known: set[Label]) -> set[Label]:
        """A cell such as "All Saints" is data, so labelled rows are first all kept out of the sums, and then let in."""

        def is_sure(row: Row) -> bool:
            both = np.concatenate([blocks.runs(row, _REACH), blocks.around(row)])
            return bool(self._match(row, both).beyond_accident.any())

        def covers(row: Row) -> bool:
            return self._covers(row, np.concatenate([blocks.runs(row, 1), blocks.around(row)]))

        waiting = {label: rows for label, rows in self._rows.items() if label not in known and not rows[0].is_statistic}
        sure = {label for label, rows in waiting.items() if _most(list(map(is_sure, rows)))}
        likely = {label for label, rows in waiting.items() if label in sure or _most(list(map(covers, rows)))}
        usual = {
            name
            for name, _ in likely
            if _most([each in likely or each in known for each in self._rows if each[0] == name])
        }
        worded = {label for label in sure if _SUM.search(label[1]) or _MEAN.search(label[1])}  # not a film's "All ..."
        return worded | {(name, text) for name, text in likely if name in usual or BARE.fullmatch(text)}

    def _covering_all(self, totals: set[Label]) -> set[Label]:
        """Once a table is sorted its subtotals lie anywhere, but together they are still the sum of the other rows."""
        found: set[Label] = set()
        for name in self._columns:
            labels = [each for each in self._rows if each[0] == name and each not in totals and _SUM.search(each[1])]
            if len(rows := [row for label in labels for row in self._rows[label]]) > 1:
                together = replace(rows[0], values=np.nansum([row.values for row in rows], axis=0))
                if self._match(together, self._survey.sums[:1]).beyond_accident.any():
                    found.update(labels)
        return found

    def _covers(self, row: Row, blocks: Floats) -> bool:
        """These are the blocks that a total would most likely cover, so a match of all its numbers needs less proof."""
        assert row.label is not None
        match = self._match(row, blocks)
        bare = bool(BARE.fullmatch(row.label[1]))
        if _MEAN.search(row.label[1]):
            at_an_end = self._plain.is_at_an_end(row)
            is_footer = bare and at_an_end and len(self._rows[row.label]) == 1 and (row.values % 1 > 0).any()
            plausible = (match.chance < (_UNLIKELY if at_an_end else _UNLIKELY**2)) | (is_footer & (match.means > 1))
        else:
            plausible = (match.sums > 0) & (bare | (match.sums > 1) | (match.chance < _UNLIKELY))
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
            if _most([self._covers(row, own) for row, own in zip(rows[label], blocks, strict=True)])
        }

    def _keys(self, label: Label) -> list[list[str]]:
        """The first columns that tell the rows of this label apart, without and with the words that they share.

        None if that takes a column of fractions.
        """
        rows = self._rows[label]
        cells = {name: {row.cells[name] for row in rows} for name in self._columns}
        shared = [name for name in self._job.texts if len(cells[name]) == 1 and name != label[0]]
        keys: list[str] = []
        for name, column in self._columns.items():
            if len(cells[name]) == 1:
                continue
            is_fraction = column.kind == "number" and not all(map(str.isdecimal, cells[name]))
            if column is self._job.measures[-1] or is_fraction:
                break
            keys.append(name)
            if len({tuple(row.cells[key] for key in keys) for row in rows}) == len(rows):
                return [keys, *([*keys, each] for each in shared)]
        return []

    def _following(self, totals: set[Label]) -> set[Label]:
        """What is no data once these labels are totals': a median next to a mean, and the subtotal of one row."""
        columns = {name for name, _ in totals}
        edges = {row.before[0].tobytes() for label in totals for row in self._rows[label]}

        def follows(row: Row) -> bool:
            match = self._match(row, self._plain.runs(row, 1))
            return (
                row.before[0].tobytes() in edges if row.is_statistic else bool((match.whole & (match.rows == 1)).any())
            )

        return {label for label, rows in self._rows.items() if label[0] in columns and all(map(follows, rows))}

    def _is_doubtful(self, row: Row, alike: Sequence[Row]) -> bool:
        """Of a labelled row that is no sum or mean, and the rows that share its label."""
        assert row.label is not None
        text = row.label[1]
        others = self._plain.around(row)[0]
        at_an_end = self._plain.is_at_an_end(row)
        if row.is_statistic:
            beside = any(abs(each.number - row.number) == 1 for each in self._survey.labelled)
            is_name = text.lower() in ("max", "min") and not beside
            return at_an_end and len(alike) <= len(self._plain.parts) and others[0].max() > 4 and not is_name
        if _SURE.fullmatch(text):
            return True
        bare, is_sum = BARE.fullmatch(text), _SUM.search(text)
        if len(alike) == 1 and (bare or (is_sum and at_an_end)) and _towers(row, others, 2 if bare else 4):
            return True
        return bool(is_sum) and row.label[0] in self._towering

    @cached_property
    def _towering(self) -> set[str]:
        """The columns in which several rows are labelled as sums, and most of them tower over a run beside them."""
        found: dict[str, list[bool]] = defaultdict(list)
        for (name, text), rows in self._rows.items():
            if _SUM.search(text):
                found[name] += [any(_towers(row, run, 3) for run in self._plain.runs(row, 1)) for row in rows]
        return {name for name, truths in found.items() if sum(truths) > 1 and _most(truths)}

    def unlabelled(self) -> Iterator[RowRule]:
        """With no label to go by, it takes the sums of several columns, and rows that do not simply double.

        A row of means must also lie at an end, in a table that has a column for its label.
        """
        name = (self._job.texts or list(self._columns))[0]
        ends = {row.number for (_, kind), row in self._survey.outstanding.items() if isinstance(kind, str)}
        for row in {row.number: row for row in self._survey.outstanding.values()}.values():
            blocks = self._plain.around(row)
            match = self._match(row, blocks)
            doubling = np.isclose(3 * blocks[:, 2], blocks[:, 1] ** 2, rtol=0.05).sum(axis=1)
            found = match.sums > np.maximum(doubling, 1)
            if self._job.texts and row.number in ends:
                found |= match.whole & (match.means > 1) & (match.chance < _NO_ACCIDENT**1.5)
            found &= match.beyond_accident & (match.rows > 3)
            if not found.any() or self._is_kept(name, row.cells[name]):
                continue
            if (found & match.whole).any():
                yield self._job.rule(row.cells, name)
            else:
                yield self._doubt(row, name, "a total, since several of its numbers are the sums of their columns")

    def _is_kept(self, name: str, text: str) -> bool:
        return self._columns[name].as_is or text in self._mentions.get(name, ())

    def _doubt(self, row: Row, name: str, why: str, alike: Sequence[str] = ()) -> RowRule:
        """The remedy leaves out the rows with these labels too."""
        text = row.cells[name]
        texts = list(dict.fromkeys([text, *alike]))[:_PEER_LABELS]
        remedy = "Delete it"
        if name in self._job.texts and all(each and '"' not in each for each in texts):
            names = ", ".join(f'"{each}"' for each in texts)
            remedy = "Pass " + pasteable(
                "--where", f"{ticked(name)} " + (f"not in ({names})" if texts[1:] else f"!= {names}")
            )
        doubt = (
            f"the row with {quoted(text)} in column {quoted(name)} may be {why}. "
            f"{remedy} if it is, or pass {pasteable('--as-is', name)} if it is data."
        )
        return replace(self._job.rule(row.cells, name), doubt=doubt)


def _towers(row: Row, block: Floats, rows: int) -> bool:
    """Whether most of its numbers are near the sums of more than so many rows, or beyond, as when some were cut out."""
    count, total, _ = block
    known = ~np.isnan(row.values) & (count > rows) & (total > 0)
    return _most((row.values >= 0.9 * total)[known].tolist())


def _most(truths: Sequence[bool]) -> bool:
    return 2 * sum(truths) > len(truths)
