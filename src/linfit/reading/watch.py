"""What every pass watches for, whatever else it reads: rows of totals, and the levels that conditions name."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.numerics.linalg import Mask
from linfit.reading import arrays
from linfit.reading.column import Column
from linfit.reading.table import Request, Table
from linfit.reading.values import numbers_of, tidied

SUM_WORDS = (
    "(sub|sous|grand)?-?tota(l|ls|le|les|al|lt|ux)|sum|(zwischen|gesamt)?summe|somme|suma|summa|soma|(ins)?gesamt"
    "|(gesamt)?ergebnis|result|overall|razem|yhteensä|toplam|итого?|всего|[合总総小][计計]"
)
MEAN_WORDS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|среднее|平均"
_WORDS = rf"(?i)(^|[^\pL])({SUM_WORDS}|{MEAN_WORDS})($|[^\pL])|^\s*all($|\s)"
_ANYWHERE = f"(?i){SUM_WORDS}|{MEAN_WORDS}|all"
_LONGEST_LABEL = 80
_MOST_COLUMNS = 30  # of text, in which labels are looked for
_MOST_LEVELS = 2000  # of a column, that are kept to suggest a spelling
ROUNDED_SUM = 2e-3  # by which a total may differ from the sum of rounded numbers


@dataclass(frozen=True)
class RowRule:
    """The rows that have one of the given texts in each of some columns."""

    cells: Mapping[str, Sequence[str]]
    doubt: str | None = None  # why such a row cannot be used; None if it is a total, and is left out

    def rows(self, table: Table) -> Mask:
        found: Mask = np.logical_and.reduce([_holds(table.columns[name], texts) for name, texts in self.cells.items()])
        return found


@dataclass
class Sighting:
    """What some chunks showed."""

    labelled: bool = False  # whether a cell reads like a total's label
    sums: dict[tuple[int, str], tuple[float, ...]] = field(default_factory=dict)  # by part and column: see `_ends`
    levels: dict[str, set[str]] = field(default_factory=dict)  # some of each column that conditions compare
    named: dict[str, set[str]] = field(default_factory=dict)  # all of those that they name, in any letter case

    def add(self, later: "Sighting") -> None:
        self.labelled |= later.labelled
        for key, (total, first, last, least, greatest) in later.sums.items():
            known = self.sums.get(key, (0.0, first, last, least, greatest))
            self.sums[key] = (known[0] + total, known[1], last, min(known[3], least), max(known[4], greatest))
        for name, levels in later.levels.items():
            self.named.setdefault(name, set()).update(later.named[name])
            if len(self.levels.setdefault(name, set())) < _MOST_LEVELS:
                self.levels[name] |= levels

    @property
    def suggests_totals(self) -> bool:
        """A label, or a number that is the sum of the others in its column."""
        halves = ((end, total / 2) for total, *ends in self.sums.values() for end in ends)
        return self.labelled or any(half and abs(end - half) <= ROUNDED_SUM * abs(half) for end, half in halves)


@dataclass(frozen=True)
class Watch:
    """It travels with each request, so threads and a cluster's workers keep it alike."""

    labels: Sequence[str] | None = None  # columns to load for the sake of totals' labels; None if none are sought
    summed: Sequence[Column] = ()  # in which a total with no label would show
    rules: Sequence[RowRule] = ()
    mentions: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the levels that conditions name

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
            seen.labelled = _has_label(islice(texts, _MOST_COLUMNS))
        for column in self.summed:
            if column.name in table.columns and (ends := _ends(table, column)):
                seen.sums[table.key[0], column.name] = ends
        for name in self.mentions.keys() & table.columns.keys():
            if table.columns[name].type != pa.float64():
                levels = tidied(_distinct(table.columns[name]))
                named = pc.utf8_lower(arrays.from_texts(list(self.mentions[name])))
                seen.levels[name] = set(levels[:_MOST_LEVELS].to_pylist())
                seen.named[name] = set(levels.filter(pc.is_in(pc.utf8_lower(levels), named)).to_pylist())
        return self._without_totals(table) if self.rules else table, seen

    def _without_totals(self, table: Table) -> Table:
        totals = np.logical_or.reduce([rule.rows(table) & (rule.doubt is None) for rule in self.rules])
        doubts = {rule.doubt: table.lines[rule.rows(table)] for rule in self.rules if rule.doubt}
        kept = table.take(np.flatnonzero(~totals)) if totals.any() else table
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
        whole = arrays.from_slices(content, np.array([0, len(content)]))
        if pc.match_substring_regex(whole, _ANYWHERE).true_count and label_cells(texts).any():
            return True
    return False


def _ends(table: Table, column: Column) -> tuple[float, ...]:
    """A column's sum, and the values that might be its total: the first, the last, the least and the greatest."""
    values = numbers_of(table, column, strict=False)
    if np.isnan(total := values.sum()):
        values = values[~np.isnan(values)]
        total = values.sum()
    return tuple(map(float, (total, values[0], values[-1], values.min(), values.max()))) if len(values) else ()


def _distinct(column: arrays.Array) -> arrays.Array:
    return column.dictionary if pa.types.is_dictionary(column.type) else column.unique()


def _holds(column: arrays.Array, texts: Sequence[str]) -> Mask:
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    found = arrays.truths(pc.is_in(tidied(encoded.dictionary), arrays.from_texts(texts)))
    return np.append(found, False)[arrays.codes(encoded)]
