"""Predict for one table of new rows, and count what a user should know about them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linfit.design.design import Design
from linfit.design.expression import evaluate
from linfit.design.frame import Frame, Layout
from linfit.design.selection import ONLY_GROUP, Selection
from linfit.errors import quoted
from linfit.inference.wald import critical_value
from linfit.numerics.linalg import Floats, Integers, Mask, lengths
from linfit.reading.table import RowFault, Table
from linfit.reading.values import Levels
from linfit.results.model import Fit
from linfit.summary.summary import Summary


@dataclass
class Observations:
    """Counts of rows, by what happened to them and the column or term that caused it."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # an unseen level of each column
    errors: Summary | None = None  # of [|error|, target]

    def add(self, other: "Observations") -> None:
        self.counts += other.counts
        self.examples = other.examples | self.examples
        parts = [each for each in (self.errors, other.errors) if each is not None]
        self.errors = Summary.merged(parts) if parts else None


@dataclass(frozen=True)
class Scorer:
    design: Design
    fits: dict[str, Fit]
    interval: str | None
    level: float
    strict: bool  # whether a row that cannot be scored is a fault
    targeted: bool  # whether the table holds the target
    weighted: bool  # whether it holds weights that prediction intervals should use

    @property
    def names(self) -> list[str]:
        return ["prediction", "lower", "upper"] if self.interval else ["prediction"]

    @property
    def numbers(self) -> list[str]:
        return self.design.numeric_features + ([self.design.weights] if self.weighted and self.design.weights else [])

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(self.design.text_features + ([self.design.by] if self.design.by else [])))

    def score(self, table: Table) -> tuple[Floats, Observations]:
        """A column for each of `names`, with NaN in rows that cannot be scored."""
        design, count, seen = self.design, len(table.lines), Observations()
        frame = Frame.decode(design, table, self.numbers, self.texts)
        frame.levels = {name: self._respelled(name, levels) for name, levels in frame.levels.items()}
        absent = frame.absent(self.strict)
        incomplete = np.logical_or.reduce([np.zeros(count, bool), *absent.values()])
        seen.counts.update({("missing", name): int(mask.sum()) for name, mask in absent.items()})
        groups = Levels.of(np.zeros(count, np.int32), [ONLY_GROUP]) if design.by is None else frame.levels[design.by]
        selection = Selection(frame, absent, incomplete, groups, np.flatnonzero(~incomplete))
        frame, order = selection.sorted()
        scores, places = np.full((count, len(self.names)), np.nan), selection.rows[order]
        for label, start, stop in selection.runs(order):
            known = self._known(frame, slice(start, stop), label, seen)
            if known.any():
                rows = np.flatnonzero(known) + start
                scores[places[rows]] = self._predict(frame, slice(start, stop) if known.all() else rows, label, seen)
        seen.counts["rows", ""], seen.counts["unscored", ""] = count, int(np.isnan(scores[:, 0]).sum())
        if self.targeted:
            columns = {
                name: design.decoder.numbers(table, design.columns[name], strict=False) for name in design.targets
            }
            target = evaluate(design.response.expression, columns)
            pairs = np.column_stack([np.abs(target - scores[:, 0]), target])
            pairs = pairs[np.isfinite(pairs[:, 0])]
            seen.errors = Summary.of(pairs) if len(pairs) else None
        return scores, seen

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        return {label: Layout(fit.terms) for label, fit in self.fits.items()}

    @cached_property
    def _booleans(self) -> dict[tuple[str, str], str]:
        """The model's spelling of true and false in each column."""
        variables = self.design.variables
        pairs = {(variables[place].column, level) for fit in self.fits.values() for place, level in fit.levels}
        pairs |= {(self.design.by or "", label) for label in self.fits}
        found = [((name, level.lower()), level) for name, level in pairs if level.lower() in ("true", "false")]
        return {key: level for key, level in found if sum(key == other for other, _ in found) == 1}

    def _respelled(self, column: str, levels: Levels) -> Levels:
        return Levels.of(levels.codes, [self._booleans.get((column, name.lower()), name) for name in levels.names])

    def _known(self, frame: Frame, rows: slice, label: str, seen: Observations) -> Mask:
        """The rows whose group and levels the model has met."""
        design, fit = self.design, self.fits.get(label)
        known = np.ones(len(frame.lines[rows]), bool)
        checks = {design.by or "": None} if fit is None else {design.variables[p].column: p for p in design.factors}
        for column, place in checks.items():
            codes, names = frame.levels[column].codes, frame.levels[column].names
            met = np.array([fit is not None and (place, name) in fit.levels for name in names])[codes[rows]]
            if not met.all():
                row = int(met.argmin())
                level = seen.examples.setdefault(column, names[codes[rows][row]])
                if self.strict:
                    within = f" in the group {quoted(label)}" * bool(fit is not None and design.by)
                    message = f"the model has no fit for the level {quoted(level)} of column {quoted(column)}{within}."
                    raise RowFault(frame.lines[rows][row], f"{message} Check its spelling, or fit with it.")
                seen.counts["unseen", column] += int((~met).sum())
                known &= met
        return known

    def _predict(self, frame: Frame, rows: slice | Integers, label: str, seen: Observations) -> Floats:
        fit, layout = self.fits[label], self._layouts[label]
        prediction = fit.line[0] + frame.times(layout, rows, fit.line[1:], fit.centre)
        outside = np.zeros(len(prediction), bool)
        for name, least, greatest in zip(self.design.numeric_features, fit.least, fit.greatest, strict=True):
            values = frame.numbers[name][rows]
            if values.min() < least or values.max() > greatest:
                beyond = (values < least) | (values > greatest)
                seen.counts["outside", name] += int(beyond.sum())
                outside |= beyond
        seen.counts["extrapolated", ""] += int(outside.sum())
        for relation in fit.relations:
            departure = frame.times(Layout(relation.terms), rows, relation.weights, relation.centre)
            seen.counts["unrelated", relation.name] += int((np.abs(departure) > relation.tolerance).sum())
        if not self.interval:
            return np.column_stack([prediction])
        spread, index = np.full(len(prediction), np.nan), np.arange(len(frame.lines))[rows]
        if fit.factor is not None:
            for block in layout.blocks(0, len(index)):
                x = frame.matrix(layout, index[block]) - fit.centre
                spread[block] = lengths(fit.factor[0] + x @ fit.factor[1:], axis=1)
        if self.interval == "prediction":
            weights = frame.numbers[self.design.weights][rows] if self.weighted and self.design.weights else np.ones(1)
            spread = np.hypot(spread, fit.sigma / np.sqrt(np.where(weights > 0, weights, np.nan)))
        seen.counts["unbounded", ""] += int(np.isnan(spread).sum())
        reach = critical_value(self.level, fit.df) * spread
        return np.column_stack([prediction, prediction - reach, prediction + reach])
