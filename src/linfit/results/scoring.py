"""Predict for one table of new rows, and count what a user should know about them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linfit.design.columns import Columns
from linfit.design.design import Design
from linfit.design.model_matrix import Layout, ModelFrame, Rows
from linfit.design.selection import Selection, any_of, one_group
from linfit.errors import counted, listed, quoted
from linfit.inference.accuracy import ErrorSums
from linfit.notes import Note, note, warning
from linfit.numerics.linalg import Floats, Mask, lengths
from linfit.reading.table import RowFault, Table
from linfit.results.model import FittedModel, Predictor
from linfit.results.new_rows import LevelSpelling


@dataclass
class Observations:
    """Counts of the rows so far, by what happened to them. Counters are by the column or term that caused it."""

    rows: int = 0
    unscored: int = 0
    extrapolated: int = 0
    unbounded: int = 0  # scored, but with no interval
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    unrelated: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # an unseen level of each column
    errors: ErrorSums | None = None

    def add(self, other: "Observations") -> None:
        for name in ("rows", "unscored", "extrapolated", "unbounded", "missing", "unseen", "outside", "unrelated"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.examples = other.examples | self.examples
        if other.errors is not None:
            self.errors = other.errors if self.errors is None else self.errors.merged(other.errors)

    def notes(self) -> Iterator[Note]:
        if self.unscored:
            examples = listed(f"{quoted(level)} in {quoted(name)}" for name, level in self.examples.items())
            causes = {
                f"missing values in {_by_cause(self.missing)}": self.missing,
                f"unseen levels in {_by_cause(self.unseen)}, such as {examples}": self.unseen,
            }
            why = "; ".join(text for text, counts in causes.items() if counts.total())
            text = f"no prediction for {self.unscored:,} of {counted(self.rows, 'row')}: {why}."
            yield warning(text) if self.unseen else note(text)
        if self.extrapolated:
            yield note(f"{counted(self.extrapolated, 'row')} outside the training range of {_by_cause(self.outside)}.")
        if unrelated := _by_cause(self.unrelated):
            yield warning(
                f"some rows break the dependence for which a term was dropped, so distrust them: {unrelated}."
            )
        if self.unbounded:
            rows = counted(self.unbounded, "row")
            yield note(f"no interval for {rows}, whose fit has no errors or whose weight is not positive.")


@dataclass(frozen=True)
class Scorer:
    model: FittedModel
    interval: str | None = None
    level: float = 0.95
    strict: bool = False  # whether a row that cannot be scored is a fault
    targeted: bool = False  # whether the table holds the target
    weighted: bool = False  # whether it holds weights that prediction intervals should use

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def names(self) -> list[str]:
        return ["prediction", "lower", "upper"] if self.interval else ["prediction"]

    @property
    def numbers(self) -> list[str]:
        """The columns that a row needs as numbers."""
        weights = self.design.weights if self.weighted else None
        return list(dict.fromkeys(self.design.predictor_numbers + (weights.numbers if weights else [])))

    @property
    def texts(self) -> list[str]:
        weights = self.design.weights if self.weighted else None
        return list(dict.fromkeys(self.design.predictor_texts + (weights.texts if weights else [])))

    def score(self, table: Table) -> tuple[Floats, Observations]:
        """A column for each of `names`, with NaN in rows that cannot be scored."""
        selection = self._select(table)
        seen = Observations(
            len(table.lines), missing=Counter({name: int(mask.sum()) for name, mask in selection.absent.items()})
        )
        columns, order = selection.sorted()
        frame = ModelFrame(self.design, columns)
        places = selection.rows[order]
        linear = np.full((len(table.lines), len(self.names)), np.nan)
        for label, start, stop in selection.runs(order):
            known = self._known(columns, slice(start, stop), label, seen)
            if known.any():
                rows = slice(start, stop) if known.all() else np.flatnonzero(known) + start
                linear[places[rows]] = self._predict(frame, rows, label, seen)
        seen.unscored = int(np.isnan(linear[:, 0]).sum())
        if self.targeted:
            seen.errors = ErrorSums.of(self.model.loss, self._target(table), linear[:, 0])
        return self.model.loss.inverse_link(linear), seen

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        return {label: Layout(predictor.terms) for label, predictor in self.model.predictors.items()}

    @cached_property
    def _spellings(self) -> dict[str, LevelSpelling]:
        design = self.design
        known: dict[str, set[str]] = {} if design.by is None else {design.by: set(self.model.predictors)}
        for predictor in self.model.predictors.values():
            for place, level in predictor.levels:
                known.setdefault(design.variables[place].column, set()).add(level)
        if design.classes:
            known[design.response.column] = set(design.classes)
        return {column: LevelSpelling.of(levels) for column, levels in known.items()}

    def _respelled(self, columns: Columns) -> Columns:
        spellings = self._spellings
        levels = {
            name: spellings[name].respelled(each) if name in spellings else each
            for name, each in columns.levels.items()
        }
        return Columns(columns.lines, columns.numbers, levels)

    def _select(self, table: Table) -> Selection:
        design = self.design
        columns = self._respelled(Columns.decode(table, design.decoder, design.columns, self.numbers, self.texts))
        absent = columns.absent(self.strict)
        incomplete = any_of(absent, len(columns))
        groups = one_group(len(columns)) if design.by is None else columns.levels[design.by]
        return Selection(table.key, table.lines, columns, absent, incomplete, groups, np.flatnonzero(~incomplete))

    def _target(self, table: Table) -> Floats:
        """NaN wherever it is missing or cannot be read."""
        design = self.design
        response = design.response
        numbers = {name: design.decoder.numbers(table, design.columns[name], strict=False) for name in response.numbers}
        levels = {name: design.decoder.levels(table, design.columns[name]) for name in response.texts}
        columns = self._respelled(Columns(table.lines, numbers, levels))
        return ModelFrame(design, columns).target() if design.classes else columns.values(response)

    def _known(self, columns: Columns, rows: slice, label: str, seen: Observations) -> Mask:
        """The rows whose group and levels the model has met."""
        design = self.design
        predictor = self.model.predictors.get(label)
        known = np.ones(rows.stop - rows.start, bool)
        if predictor is None:
            self._record_unseen(columns, rows, str(design.by), ~known, "", seen)
            return ~known
        within = f" in the group {quoted(label)}" if design.by else ""
        for place in design.factors:
            column = design.variables[place].column
            levels = columns.levels[column]
            met = np.array([(place, name) in predictor.levels for name in levels.names])[levels.codes[rows]]
            self._record_unseen(columns, rows, column, met, within, seen)
            known &= met
        return known

    def _record_unseen(
        self, columns: Columns, rows: slice, column: str, met: Mask, within: str, seen: Observations
    ) -> None:
        if met.all():
            return
        row = rows.start + int(met.argmin())
        levels = columns.levels[column]
        level = seen.examples.setdefault(column, levels.names[levels.codes[row]])
        if self.strict:
            message = f"the model has no fit for the level {quoted(level)} of column {quoted(column)}{within}."
            raise RowFault(columns.lines[row], f"{message} Check its spelling, or fit with it.")
        seen.unseen[column] += int((~met).sum())

    def _predict(self, frame: ModelFrame, rows: Rows, label: str, seen: Observations) -> Floats:
        """On the scale of the linear predictor."""
        predictor = self.model.predictors[label]
        layout = self._layouts[label]
        prediction = predictor.centred[0] + frame.times(layout, rows, predictor.centred[1:], predictor.centre)
        if (offset := frame.offset()) is not None:
            prediction += offset[rows]
        self._observe(frame, rows, predictor, seen)
        if not self.interval:
            return np.column_stack([prediction])
        reach = self._reach(frame, rows, predictor, layout)
        seen.unbounded += int(np.isnan(reach).sum())
        return np.column_stack([prediction, prediction - reach, prediction + reach])

    def _observe(self, frame: ModelFrame, rows: Rows, predictor: Predictor, seen: Observations) -> None:
        outside = np.zeros(len(frame.columns.lines[rows]), bool)
        for name, least, greatest in zip(
            self.design.numeric_features, predictor.least, predictor.greatest, strict=True
        ):
            values = frame.columns.numbers[name][rows]
            if values.min() < least or values.max() > greatest:
                beyond = (values < least) | (values > greatest)
                seen.outside[name] += int(beyond.sum())
                outside |= beyond
        seen.extrapolated += int(outside.sum())
        for relation in predictor.relations:
            departure = frame.times(Layout(relation.terms), rows, relation.weights, relation.centre)
            seen.unrelated[relation.name] += int((np.abs(departure) > relation.tolerance).sum())

    def _reach(self, frame: ModelFrame, rows: Rows, predictor: Predictor, layout: Layout) -> Floats:
        """Half of each interval's width."""
        index = np.arange(len(frame.columns))[rows]
        spread = np.full(len(index), np.nan)
        covariance = predictor.covariance
        if covariance is None:
            return spread
        for block in layout.blocks(0, len(index)):
            x = frame.matrix(layout, index[block]) - predictor.centre
            spread[block] = lengths(covariance.root[0] + x @ covariance.root[1:], axis=1)
        if self.interval == "prediction":
            variable = self.design.weights if self.weighted else None
            weights = np.ones(1) if variable is None else frame.columns.values(variable)[rows]
            spread = np.hypot(spread, covariance.sigma / np.sqrt(np.where(weights > 0, weights, np.nan)))
        reach: Floats = covariance.distribution.critical_value(self.level) * spread
        return reach


def _by_cause(counts: Counter[str]) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in counts.items() if count)
