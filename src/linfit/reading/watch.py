"""What every pass watches for, whatever else it reads: rows of totals, and the levels that conditions name."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.numerics.linalg import Floats, Mask
from linfit.numerics.sums import is_sum, rounding, subtotals
from linfit.reading import arrays
from linfit.reading.column import Column
from linfit.reading.table import Request, Table
from linfit.reading.values import numbers_of, tidied

_UNSPACED_SUMS = "[合总総總小集][计計]|汇总|彙總|[합소총]계"  # of scripts that set no space before such a word
SUM_WORDS = (
    "(sub|sous|grand)?-?tota(l|ls|le|les|al|lt|ux)|sum|(zwischen|gesamt)?summe|somme|suma|(del)?summa|soma|(ins)?gesamt"
    f"|(gesamt)?ergebnis|result|overall|both sexes|razem|celkem|összesen|yhteensä|toplam|итого?|всего|{_UNSPACED_SUMS}"
)
MEAN_WORDS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|średnia|среднее|平均|평균"
STATISTIC_WORDS = r"median|min(imum)?|max(imum)?|st(d|andard)?\.? ?(dev|err|abw)\w*|slope|correlation"
_WORDS = (
    rf"(?i)(^|[^\pL])({SUM_WORDS}|{MEAN_WORDS})($|[^\pL])|{_UNSPACED_SUMS}|^\s*all($|\s)"
    rf"|^[^\pL\d]*({STATISTIC_WORDS})[^\pL\d]*$"
)
_ANYWHERE = f"(?i){SUM_WORDS}|{MEAN_WORDS}|{STATISTIC_WORDS}|all"
_LONGEST_LABEL = 80
LABEL_COLUMNS = 30  # in which labels are looked for
_HEAD_ROWS = 2000  # in which subtotals with no label would show
_MOST_AVERAGED = 100_000  # rows, beyond which one more of their means changes nothing that is printed
_FINE = 80  # times its rounding: the range of a column in which a mean can be told from its neighbours
_MOST_LEVELS = 2000  # of a column, that are kept to suggest a spelling


@dataclass(frozen=True)
class RowRule:
    """The rows that have one of the given texts in each of some columns."""

    cells: Mapping[str, Sequence[str]]
    doubt: str | None = None  # why such a row cannot be used; None if it is a total, and is left out

    def rows(self, table: Table) -> Mask:
        found: Mask = np.logical_and.reduce([_holds(table.columns[name], texts) for name, texts in self.cells.items()])
        return found


class _Ends(NamedTuple):
    """A column's sum, and the values that might be its total or its mean."""

    rows: int
    total: float
    first: float
    last: float
    least: float
    greatest: float

    @classmethod
    def of(cls, values: Floats) -> "_Ends | None":
        if np.isnan(total := values.sum()):
            values = values[~np.isnan(values)]
            total = values.sum()
        if not len(values):
            return None
        return cls(len(values), *map(float, (total, values[0], values[-1], values.min(), values.max())))

    def then(self, later: "_Ends") -> "_Ends":
        extremes = min(self.least, later.least), max(self.greatest, later.greatest)
        return _Ends(self.rows + later.rows, self.total + later.total, self.first, later.last, *extremes)

    @property
    def holds_sum(self) -> bool:
        return any(is_sum(end, self.total / 2) for end in (self.first, self.last, self.least, self.greatest))

    def is_mean(self, end: float) -> bool:
        step = rounding(end) + 1e-9 * abs(end)
        is_telling = _FINE * step < self.greatest - self.least and self.rows < _MOST_AVERAGED
        return is_telling and abs(end - self.total / self.rows) <= step


@dataclass
class Sighting:
    """What some chunks showed."""

    labelled: bool = False  # whether a cell reads like a total's label
    ends: dict[int, dict[str, _Ends]] = field(default_factory=dict)  # by part and column
    head: Floats | None = None  # the first rows of the summed columns
    levels: dict[str, set[str]] = field(default_factory=dict)  # some of each column that conditions compare
    named: dict[str, set[str]] = field(default_factory=dict)  # all of those that they name, in any letter case

    def add(self, later: "Sighting") -> None:
        self.labelled |= later.labelled
        for part, columns in later.ends.items():
            known = self.ends.setdefault(part, {})
            known |= {name: known[name].then(ends) if name in known else ends for name, ends in columns.items()}
        if self.head is None:
            self.head = later.head
        elif later.head is not None and len(self.head) < _HEAD_ROWS:
            self.head = np.vstack([self.head, later.head])[:_HEAD_ROWS]
        for name, levels in later.levels.items():
            self.named.setdefault(name, set()).update(later.named[name])
            if len(self.levels.setdefault(name, set())) < _MOST_LEVELS:
                self.levels[name] |= levels

    @property
    def suggests_totals(self) -> bool:
        """A label, a number that is the sum of the others in its column, or a first or last row of means."""
        return self.labelled or any(
            any(each.holds_sum for each in columns.values())
            or (len(columns) > 1 and all(each.is_mean(each.first) for each in columns.values()))
            or (len(columns) > 1 and all(each.is_mean(each.last) for each in columns.values()))
            for columns in self.ends.values()
        )

    @property
    def suggests_subtotals(self) -> bool:
        return self.head is not None and bool(subtotals(self.head, whole=False))


@dataclass(frozen=True)
class Watch:
    """It travels with each request, so threads and a cluster's workers keep it alike."""

    labels: Sequence[str] | None = None  # columns to load for the sake of totals' labels; None if none are sought
    summed: Sequence[Column] = ()  # in which a total with no label would show
    rules: Sequence[RowRule] = ()
    mentions: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the levels that conditions name
    keeps_totals: bool = False  # in the table, which still tells their lines

    def extended(self, request: Request) -> Request:
        """With the columns that are watched. A rule matches cells as they are written."""
        ruled = {name: "text" for rule in self.rules for name in rule.cells if request.columns.get(name) != "level"}
        labels = dict.fromkeys(self.labels or (), "text")
        if not (ruled or labels):
            return request
        return replace(request, columns=ChainMap(ruled, request.columns, labels))  # type: ignore[arg-type]

    def apply(self, table: Table) -> tuple[Table, Sighting]:
        """The table without its totals, and what it showed."""
        seen = Sighting()
        if not len(table.lines):
            return table, seen
        if self.labels is not None:
            texts = (each for each in table.columns.values() if each.type != pa.float64())
            seen.labelled = _has_label(islice(texts, LABEL_COLUMNS))
        summed = {
            each.name: numbers_of(table, each, strict=False) for each in self.summed if each.name in table.columns
        }
        seen.ends[table.key[0]] = {name: ends for name, values in summed.items() if (ends := _Ends.of(values))}
        if len(summed) > 1:
            seen.head = np.column_stack([values[:_HEAD_ROWS] for values in summed.values()])
        for name in self.mentions.keys() & table.columns.keys():
            if table.columns[name].type != pa.float64():
                levels = tidied(_distinct(table.columns[name]))
                named = pc.utf8_lower(arrays.from_texts(list(self.mentions[name])))
                seen.levels[name] = set(levels[:_MOST_LEVELS].to_pylist())
                seen.named[name] = set(levels.filter(pc.is_in(pc.utf8_lower(levels), named)).to_pylist())
        return self._without_totals(table) if self.rules else table, seen

    def _without_totals(self, table: Table) -> Table:
        found: dict[str | None, Mask] = defaultdict(lambda: np.zeros(len(table.lines), bool))
        for rule in self.rules:
            found[rule.doubt] |= rule.rows(table)
        totals = found[None]
        doubts = {doubt: table.lines[rows] for doubt, rows in found.items() if doubt}
        kept = table.take(np.flatnonzero(~totals)) if totals.any() and not self.keeps_totals else table
        return replace(kept, totals=table.lines[totals], doubts=doubts)


def label_cells(texts: arrays.Array) -> Mask:
    """Which read like the label of a total or an average."""
    found = arrays.truths(pc.match_substring_regex(texts, _WORDS))
    return found & (arrays.floats(pc.utf8_length(texts).cast(pa.float64())) <= _LONGEST_LABEL)


def _has_label(columns: Iterable[arrays.Array]) -> bool:
    """One search through all the text rules out nearly every chunk."""
    for column in columns:
        texts = column.dictionary if pa.types.is_dictionary(column.type) else column
        content = arrays.content(texts)
        if np.frombuffer(content, np.uint8).max(initial=0) < ord("A"):  # no letters, and the pattern is slow to compile
            continue
        whole = arrays.from_slices(content, np.array([0, len(content)]))
        if pc.match_substring_regex(whole, _ANYWHERE).true_count and label_cells(texts).any():
            return True
    return False


def _distinct(column: arrays.Array) -> arrays.Array:
    return column.dictionary if pa.types.is_dictionary(column.type) else column.unique()


def _holds(column: arrays.Array, texts: Sequence[str]) -> Mask:
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    found = arrays.truths(pc.is_in(tidied(encoded.dictionary), arrays.from_texts(texts)))
    return np.append(found, False)[arrays.codes(encoded)]
