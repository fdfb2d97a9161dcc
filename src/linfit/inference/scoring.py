"""Predict for one table of new rows, and count what a user should know about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linfit.design.columns import Columns, factors_of
from linfit.design.design import ONLY_GROUP, Design
from linfit.design.model_matrix import Layout, ModelFrame, Rows
from linfit.design.selection import Selection, any_of, one_group
from linfit.design.variable import Variable
from linfit.errors import Note, counted, listed, note, quoted, warning
from linfit.estimation.absorption.fixed_effects import FixedEffects
from linfit.inference.accuracy import ErrorSums
from linfit.inference.new_rows import LevelSpelling
from linfit.inference.predictor import FittedModel, Predictor
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.table import RowFault, Table
from linfit.reading.values import levels_of, numbers_of
from linfit.summary.levels import UNSEEN
from linfit.summary.screening import LEAST_ROWS, refuse_codes


@dataclass
class Observations:
    """Counts of the rows so far, by what happened to them. Counters are by the column or term that caused it."""

    rows: int = 0
    unscored: int = 0
    extrapolated: int = 0
    unidentified: int = 0  # whose absorbed levels never occurred in one connected set
    unbounded: int = 0  # scored, but with no interval
    overflowed: int = 0
    totals: int = 0
    effectless: bool = False  # whether some unseen level is of an absorbed factor
    other_classes: Counter[str] = field(default_factory=Counter)  # targets that are neither of the model's two
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    unrelated: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # an unseen level of each column
    errors: dict[str, ErrorSums] = field(default_factory=dict)  # by group, or all under one label

    def add(self, other: "Observations") -> None:
        for name in (
            "rows",
            "unscored",
            "extrapolated",
            "unidentified",
            "unbounded",
            "overflowed",
            "totals",
            "other_classes",
            "missing",
            "unseen",
            "outside",
            "unrelated",
        ):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.effectless |= other.effectless
        self.examples = other.examples | self.examples
        for label, sums in other.errors.items():
            self.errors[label] = self.errors[label].merged(sums) if label in self.errors else sums

    @property
    def why_unscored(self) -> str:
        examples = listed(f"{quoted(level)} in {quoted(name)}" for name, level in self.examples.items())
        left_out = " (a level that had one row, or only counts of 0, has no effect)" * self.effectless
        causes = {
            f"missing values in {_by_cause(self.missing)}": self.missing.total(),
            f"unseen levels in {_by_cause(self.unseen)}, such as {examples}{left_out}": self.unseen.total(),
            f"absorbed levels that no training rows connect ({self.unidentified:,})": self.unidentified,
            f"not estimable, as they break the dependence of {_by_cause(self.unrelated)}": self.unrelated.total(),
        }
        return "; ".join(text for text, count in causes.items() if count)

    def untargeted_notes(self, weighted: bool) -> Iterator[Note]:
        if untargeted := self.rows - self.unscored - sum(each.summary.count for each in self.errors.values()):
            weightless = ", or whose weight or frequency is missing or 0" * weighted
            totals = f", or that are totals ({self.totals:,})" * bool(self.totals)
            yield note(f"left out {counted(untargeted, 'row')} whose target is missing{weightless}{totals}.")

    def notes(self) -> Iterator[Note]:
        if self.unscored:
            text = f"no prediction for {self.unscored:,} of {counted(self.rows, 'row')}: {self.why_unscored}."
            yield warning(text) if self.unseen or self.unidentified or self.unrelated.total() else note(text)
        if self.extrapolated:
            yield note(f"{counted(self.extrapolated, 'row')} outside the training range of {_by_cause(self.outside)}.")
        if self.overflowed:
            yield warning(
                f"the prediction or its interval is too large for a number in {counted(self.overflowed, 'row')}."
            )
        if self.other_classes:
            yield warning(
                f"the scores leave out rows of a class that the model lacks: {_by_cause(self.other_classes)}."
            )
        if self.unbounded:
            rows = counted(self.unbounded, "row")
            yield note(f"no interval for {rows}, whose fit has no errors or whose weight is not positive.")


def _without_totals(table: Table, target: Floats, seen: Observations) -> Floats:
    """They are predicted like any row, but are no test of the model."""
    for doubt, lines in table.doubts.items():
        if len(lines := np.intersect1d(lines, table.lines)):
            raise RowFault(lines[0], doubt)
    is_total = np.isin(table.lines, table.totals)
    seen.totals = int(is_total.sum())
    return np.where(is_total, np.nan, target)


def _by_cause(counts: Counter[str]) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in counts.items() if count)


@dataclass(frozen=True, eq=False)
class Scorer:
    model: FittedModel
    interval: str | None = None
    level: float = 0.95
    strict: bool = False  # whether a row that cannot be scored is a fault
    targeted: bool = False  # whether the table holds the target
    weighted: bool = False  # whether it holds weights that prediction intervals should use
    counted: bool = False  # whether it holds weights that count the trials behind each target
    tallied: bool = False  # whether it holds the frequencies
    by_group: bool = False  # whether errors are summed for each group
    exacting: bool = False  # whether every target must be readable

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

    @np.errstate(over="ignore", invalid="ignore")  # predictions that overflow are counted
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
            target = self._target(table, seen)
            target = _without_totals(table, target, seen)
            trials = self._trials(table)
            counts = self._counts(table)
            shaped = self.design.by is not None and any(self._shapes.values())
            for label, start, stop in (
                selection.runs(order) if self.by_group or shaped else [(ONLY_GROUP, 0, len(order))]
            ):
                own = places[start:stop]
                loss = self.model.loss.with_shape(self._shapes.get(label))
                if sums := ErrorSums.of(loss, target[own], linear[own, 0], trials[own], counts[own]):
                    key = label if self.by_group else ONLY_GROUP
                    seen.errors[key] = seen.errors[key].merged(sums) if key in seen.errors else sums
        scores = self.model.loss.inverse_link(linear)
        seen.overflowed = int(np.isinf(scores).any(axis=1).sum())
        return scores, seen

    @cached_property
    def _shapes(self) -> dict[str, float | None]:
        return {label: each.shape for label, each in self.model.predictors.items()} if self.model.loss.rowwise else {}

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        return {label: Layout(predictor.terms) for label, predictor in self.model.predictors.items()}

    @cached_property
    def _spellings(self) -> dict[str, LevelSpelling]:
        columns = self.design.columns
        return {name: LevelSpelling(levels, columns[name].ignore_case) for name, levels in self.model.levels.items()}

    def _respelled(self, columns: Columns) -> Columns:
        spellings = self._spellings
        levels = {
            name: spellings[name].respelled(each) if name in spellings else each
            for name, each in columns.levels.items()
        }
        return Columns(columns.lines, columns.numbers, levels)

    def _select(self, table: Table) -> Selection:
        design = self.design
        columns = self._respelled(Columns.decode(table, design.columns, self.numbers, self.texts))
        absent = columns.absent(self.strict)
        incomplete = any_of(absent, len(columns))
        groups = one_group(len(columns)) if design.by is None else columns.levels[design.by]
        return Selection(table.key, table.lines, columns, absent, incomplete, groups, np.flatnonzero(~incomplete))

    def _target(self, table: Table, seen: Observations) -> Floats:
        """NaN wherever it is missing or cannot be read."""
        design = self.design
        response = design.response
        numbers = {name: numbers_of(table, design.columns[name], strict=self.exacting) for name in response.numbers}
        for name, values in numbers.items() if self.exacting and len(table.lines) >= LEAST_ROWS else ():
            refuse_codes(design.columns[name], values, table.lines, np.inf, -np.inf)
        levels = {name: levels_of(table, design.columns[name]) for name in response.texts}
        columns = self._respelled(Columns(table.lines, numbers, levels))
        if not design.classes:
            return columns.values(response)
        target = ModelFrame(design, columns).target()
        found = columns.levels[response.column]
        strangers = np.flatnonzero(np.isnan(target) & (found.codes >= 0))
        if len(strangers) and self.exacting:
            raise RowFault(
                table.lines[strangers[0]],
                f"column {quoted(response.column)} holds {quoted(found.names[found.codes[strangers[0]]])}, "
                f"a third class after {listed(map(quoted, design.classes))}. Correct it, or keep two with --where.",
            )
        seen.other_classes.update(found.names[code] for code in found.codes[strangers].tolist())
        return target

    def _trials(self, table: Table) -> Floats:
        """The rows' weights if they are `counted`, and otherwise 1."""
        weights = self.design.weights
        if weights is None or not self.counted:
            return np.ones(len(table.lines))
        return Columns.decode(table, self.design.columns, weights.numbers, weights.texts).values(weights)

    def _counts(self, table: Table) -> Floats:
        """The observations that each row stands for."""
        frequency = self.design.frequency
        if frequency is None or not self.tallied:
            return np.ones(len(table.lines))
        return Columns.decode(table, self.design.columns, frequency.numbers, frequency.texts).values(frequency)

    @property
    def observed(self) -> list[Variable]:
        """What it reads only in order to measure its errors."""
        design = self.design
        weighing = [design.weights if self.counted else None, design.frequency if self.tallied else None]
        return [design.response, *filter(None, weighing)] * self.targeted

    def _known(self, columns: Columns, rows: slice, label: str, seen: Observations) -> Mask:
        """The rows whose group and levels the model has met."""
        design = self.design
        predictor = self.model.predictors.get(label)
        known = np.ones(rows.stop - rows.start, bool)
        if predictor is None:
            self._record_unseen(columns, rows, [str(design.by)], ~known, "", seen)
            return ~known
        within = f" in the group {quoted(label)}" if design.by else ""
        for place in design.factors:
            column = design.variables[place].column
            levels = columns.levels[column]
            met = np.array([(place, name) in predictor.levels for name in levels.names])[levels.codes[rows]]
            self._record_unseen(columns, rows, [column], met, within, seen)
            known &= met
        return known

    def _absorbed(self, columns: Columns, rows: Rows, effects: FixedEffects, seen: Observations) -> Integers:
        """The code of each row's level, in a line for each absorbed factor."""
        chosen = Columns(columns.lines, {}, columns.levels).take(rows)
        codes = effects.codes(factors_of(chosen.levels, self.design.absorbed))
        for factor, found in zip(self.design.absorbed, codes, strict=True):
            self._record_unseen(chosen, slice(0, len(chosen)), factor, found != UNSEEN, "", seen)
        unidentified = effects.unidentified(codes)
        if self.strict and unidentified.any():
            message = "no training rows connect these absorbed levels, so the sum of their effects is unknown."
            raise RowFault(chosen.lines[unidentified.argmax()], message)
        seen.unidentified += int(unidentified.sum())
        return codes

    def _record_unseen(
        self, columns: Columns, rows: slice, factor: Sequence[str], met: Mask, within: str, seen: Observations
    ) -> None:
        if met.all():
            return
        row = rows.start + int(met.argmin())
        column = ":".join(factor)
        example = ":".join(
            each.dictionary[int(each.codes[row])].as_py() for each in map(columns.levels.__getitem__, factor)
        )
        level = seen.examples.setdefault(column, example)
        seen.effectless |= tuple(factor) in self.design.absorbed
        if self.strict:
            message = f"the model has no fit for the level {quoted(level)} of column {quoted(column)}{within}."
            remedy = "Check its spelling, or fit with it."
            if seen.effectless:
                remedy += " A level that had one row, or only counts of 0, has no effect."
            raise RowFault(columns.lines[row], f"{message} {remedy}")
        seen.unseen[column] += int((~met).sum())

    def _predict(self, frame: ModelFrame, rows: Rows, label: str, seen: Observations) -> Floats:
        """On the scale of the linear predictor."""
        predictor = self.model.predictors[label]
        layout = self._layouts[label]
        prediction = predictor.centred[0] + frame.times(layout, rows, predictor.centred[1:], predictor.centre)
        if (offset := frame.offset()) is not None:
            prediction += offset[rows]
        codes = np.zeros((0, len(prediction)), int)
        if predictor.effects is not None:
            codes = self._absorbed(frame.columns, rows, predictor.effects, seen)
            prediction += predictor.effects.total(codes)
        for relation in predictor.relations:
            departure = frame.times(Layout(relation.terms), rows, relation.weights, relation.centre)
            departure -= sum(effects[found] for effects, found in zip(relation.effects, codes, strict=False))
            broken = (np.abs(departure) > relation.tolerance) & ~np.isnan(prediction)
            if self.strict and broken.any():
                message = (
                    f"this row is not estimable: it breaks the training rows' dependence of {quoted(relation.name)}."
                )
                raise RowFault(frame.columns.lines[rows][broken.argmax()], message)
            seen.unrelated[relation.name] += int(broken.sum())
            prediction[broken] = np.nan
        self._observe(frame, rows, predictor, seen)
        if not self.interval:
            return np.column_stack([prediction])
        ends = self._interval(frame, rows, predictor, layout)
        seen.unbounded += int((np.isnan(ends[:, 0]) & ~np.isnan(prediction)).sum())
        return np.column_stack([prediction, prediction[:, None] + ends])

    def _observe(self, frame: ModelFrame, rows: Rows, predictor: Predictor, seen: Observations) -> None:
        outside = np.zeros(len(frame.columns.lines[rows]), bool)
        for name, least, greatest in zip(
            self.design.numeric_features, predictor.least, predictor.greatest, strict=True
        ):
            values = frame.columns.numbers[name][rows]
            if values.min() < least or values.max() > greatest:
                refuse_codes(self.design.columns[name], values, frame.columns.lines[rows], least, greatest)
                beyond = (values < least) | (values > greatest)
                seen.outside[name] += int(beyond.sum())
                outside |= beyond
        seen.extrapolated += int(outside.sum())

    def _interval(self, frame: ModelFrame, rows: Rows, predictor: Predictor, layout: Layout) -> Floats:
        """Each row's two ends, less its prediction."""
        index = np.arange(len(frame.columns))[rows]
        ends = np.empty((len(index), 2))
        weights = self._weights(frame.columns)[rows]
        for block in layout.blocks(0, len(index)):
            x = frame.matrix(layout, index[block])
            found = Estimates.of_rows(predictor.centred, predictor.centre, predictor.covariance, x)
            noise = 1 / weights[block] if self.interval == "prediction" else None
            ends[block] = np.column_stack(found.interval(self.level, noise))
        return ends

    def _weights(self, columns: Columns) -> Floats:
        """NaN where they are not positive."""
        variable = self.design.weights if self.weighted else None
        weights = np.ones(len(columns)) if variable is None else columns.values(variable)
        return np.where(weights > 0, weights, np.nan)
