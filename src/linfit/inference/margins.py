"""Average marginal effects: how the prediction changes with a column, on average over the used rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linfit import limits
from linfit.design.columns import Columns, factors_of
from linfit.design.derived import Derived, derived_again, inputs_of
from linfit.design.design import Design, in_reading_order
from linfit.design.expression import compared_columns, is_condition, slope
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import RowReader, Selection
from linfit.errors import DataError, Note, UsageError, listed, note, quoted, suggestion, warning
from linfit.inference.means import level_values
from linfit.inference.subject import Subject
from linfit.numerics.linalg import Floats
from linfit.objectives.losses import is_likelihood
from linfit.reading.column import matches
from linfit.reading.table import RowFault
from linfit.reading.values import Levels
from linfit.summary.levels import UNSEEN


@dataclass(frozen=True)
class Margin:
    estimate: float
    std_error: float
    p_value: float
    lower: float
    upper: float


def columns_named(design: Design, names: Sequence[str]) -> list[str]:
    factors = [design.variables[place].column for place in design.factors]
    features = [*design.predictor_numbers, *design.text_features]
    known = list(dict.fromkeys([*design.predictor_numbers, *factors, *inputs_of(features, design.columns, "column")]))
    found = []
    for name in names:
        if len(own := matches(name, known)) != 1:
            raise DataError(f"--margins: the model has no number or factor {quoted(name)}. {suggestion(name, known)}")
        if own[0] in (*design.absorbed_columns, *inputs_of(design.absorbed_columns, design.columns)):
            raise UsageError(
                f"--margins: {quoted(name)} has absorbed effects, whose errors are not kept. Write them as C(NAME)."
            )
        if tied := _tied_inputs(design, own[0]):
            raise DataError(
                f"--margins: {quoted(name)} is not estimable, since it cannot move while other terms use "
                f"{listed(map(quoted, tied))}. Ask for the margin of that."
            )
        found += own
    return list(dict.fromkeys(found))


def _tied_inputs(design: Design, name: str) -> list[str]:
    """All that a smooth derived column is made from, if the other terms hold each of them still."""
    column = design.columns[name]
    if not isinstance(column, Derived) or is_condition(column.expression):
        return []
    others = [each for each in design.predictor_numbers if name not in (each, *inputs_of([each], design.columns))]
    inputs = [each for each in inputs_of([name], design.columns) if not inputs_of([each], design.columns)]
    return inputs if {*inputs} <= {*others, *inputs_of(others, design.columns)} else []


def margin_notes(design: Design, columns: Sequence[str]) -> Iterator[Note]:
    if design.response.expression[0] != "column":
        yield note(f"margins are on the scale of {design.response.name}.")
    factors = {design.variables[place].column for place in design.factors}
    derived = [each.expression for each in design.columns.values() if isinstance(each, Derived)]
    steps = {*factors, *(name for each in [*design.expressions[1:], *derived] for name in compared_columns(each))}
    steps.update(inputs_of(steps, design.columns))
    if stepping := [quoted(name) for name in columns if name in steps - factors]:
        yield warning(
            f"the mean slope of {listed(stepping)} leaves out the jumps where it is compared or cut into levels."
        )


def summed(reader: RowReader, subjects: Mapping[str, Subject], columns: Sequence[str]) -> dict[str, Floats]:
    """In one pass."""
    for subject in subjects.values():
        if subject.design.absorbed and is_likelihood(subject.model.loss):
            raise UsageError(
                f"--margins does not go with absorbed effects under --loss {subject.model.loss.name}: its errors would "
                "need those of the effects, which are not kept. Read the ratios, or write each factor as C(NAME)."
            )
    job = _Summing({label: _Averager(subject, columns) for label, subject in subjects.items()})
    if (
        most := max((len(each) for own in job.averagers.values() for each in own.levels.values()), default=0)
    ) > limits.COMPARED_LEVELS:
        raise DataError(f"--margins takes factors of at most {limits.COMPARED_LEVELS} levels, not {most:,}.")
    return reader.reduce(job, "margins") or {}


def margins(subject: Subject, columns: Sequence[str], sums: Floats, level: float) -> dict[str, Margin]:
    """`sums` are this group's, from `summed`."""
    names = _Averager(subject, columns).names
    values, forms = sums[:, 1] / sums[:, 0], sums[:, 2:] / sums[:, :1]
    if flat := [
        quoted(name) for name, form, value in zip(names, forms, values, strict=True) if not (value or form.any())
    ]:
        raise DataError(
            f"--margins: the fit has no slope in {listed(flat)}, only steps. Name a step with --let, and ask for that."
        )
    if unknown := [quoted(name) for name, known in zip(names, subject.estimable(forms), strict=True) if not known]:
        raise DataError(
            f"--margins: the margin of {listed(unknown, last='or')} is not estimable: the data never change it alone. "
            "Leave out the terms that depend on it, or their products."
        )
    rows = subject.with_gradient(values, forms).table(level)
    found = (Margin(row.estimate, row.std_error, row.p_value, row.lower, row.upper) for row in rows)
    return dict(zip(names, found, strict=True))


@dataclass(frozen=True, eq=False)
class _Averager:
    """For each margin, it sums the rows' weights, their effects, and the effects' gradients."""

    subject: Subject
    columns: Sequence[str]

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """Of the factors among the columns, the reference first."""
        found = {self.subject.design.variables[place].column: own for place, own in self.subject.levels.items()}
        return {name: [own[0], *in_reading_order(own[1:])] for name, own in found.items() if name in self.columns}

    @property
    def names(self) -> list[str]:
        own = (
            [f"{name}[{each}]" for each in self.levels[name][1:]] if name in self.levels else [name]
            for name in self.columns
        )
        return [name for names in own for name in names]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.subject.terms)

    def sums(self, columns: Columns, weights: Floats) -> Floats:
        found: list[Floats] = []
        for name in self.columns:
            if name in self.levels:
                reference, *others = (
                    self._mean(self._at_level(columns, name, each), weights) for each in self.levels[name]
                )
                found += [each - reference for each in others]
            else:
                found.append(self._slope(columns, name, weights))
        return np.insert(np.reshape(found, (-1, self.layout.width + 2)), 0, weights.sum(), axis=1)

    def _predicted(self, frame: ModelFrame) -> tuple[Floats, Floats, Floats, Floats]:
        """The centred terms after a 1, the mean μ, and μ′ and μ″ in the linear predictor."""
        predictor, loss = self.subject.predictor, self.subject.model.loss
        x = np.insert(frame.matrix(self.layout, slice(None)) - self.subject.padded(predictor.centre), 0, 1, axis=1)
        linear = x @ self.subject.padded(predictor.centred) + (0 if (offset := frame.offset()) is None else offset)
        if not is_likelihood(loss):
            return x, linear, np.ones(len(x)), np.zeros(len(x))
        with np.errstate(invalid="ignore", divide="ignore"):  # in log(1 − μ), which is not used
            steepness = np.exp(loss.link.logs(linear)[2])
        return x, loss.inverse_link(linear), steepness, steepness * loss.link.bend(linear)

    def _mean(self, columns: Columns, weights: Floats) -> Floats:
        x, mean, steepness, _ = self._predicted(ModelFrame(self.subject.design, columns))
        return np.append(weights @ mean, (weights * steepness) @ x)

    def _slope(self, columns: Columns, name: str, weights: Floats) -> Floats:
        design = self.subject.design
        moves: dict[str, Any] = {name: 1.0}
        for column in self._following(name):
            moves[column.name] = slope(column.expression, columns.numbers, columns.levels, moves)
        frame = ModelFrame(design, columns)
        x, _, steepness, bend = self._predicted(frame)
        changes = np.insert(frame.slopes(self.layout, moves), 0, 0, axis=1)
        linear = changes @ self.subject.padded(self.subject.predictor.centred)
        if design.offset is not None:
            linear += slope(design.offset.expression, columns.numbers, columns.levels, moves)
        if not np.isfinite(linear).all():
            message = f"the fit's slope in {quoted(name)} is infinite here. Leave the row out with --where."
            raise RowFault(columns.lines[np.isfinite(linear).argmin()], message)
        gradient = (weights * bend * linear) @ x + (weights * steepness) @ changes
        return np.append(weights @ (steepness * linear), gradient)

    def _at_level(self, columns: Columns, name: str, level: str) -> Columns:
        value = level_values(self.subject.design, name, [level])
        numbers = {**columns.numbers, name: value.repeat(len(columns))}
        levels = {**columns.levels, name: Levels.of(np.zeros(len(columns), np.int32), [level])}
        return derived_again(self._following(name), Columns(columns.lines, numbers, levels))

    def _following(self, name: str) -> list[Derived]:
        """The features that are derived from a column, each after its inputs."""
        design = self.subject.design
        features = [*design.predictor_numbers, *design.predictor_texts]
        used = dict.fromkeys([*inputs_of(features, design.columns), *features])
        found = (design.columns[each] for each in used if name in inputs_of([each], design.columns))
        return [each for each in found if isinstance(each, Derived)]


@dataclass(frozen=True, eq=False)
class _Summing:
    averagers: Mapping[str, _Averager]

    def map(self, selection: Selection) -> dict[str, Floats]:
        """Each observation counts once. Under a likelihood, so does each trial of a weight."""
        found: dict[str, Floats] = {}
        columns, order = selection.sorted()
        for label, start, stop in selection.runs(order):
            if (averager := self.averagers.get(label)) is None:
                continue
            subject = averager.subject
            counts = selection.weights if is_likelihood(subject.model.loss) else selection.frequencies
            for rows in averager.layout.blocks(start, stop):
                own = columns.take(rows)
                weights = np.ones(len(own)) if counts is None else counts[selection.rows[order[rows]]]
                if (effects := subject.predictor.effects) is not None:  # singletons were not used
                    weights = weights * (effects.codes(factors_of(own.levels, subject.design.absorbed)) != UNSEEN).all(
                        axis=0
                    )
                self.merge(found, {label: averager.sums(own, weights)})
        return found

    def merge(self, first: dict[str, Floats], second: dict[str, Floats]) -> dict[str, Floats]:
        for label, sums in second.items():
            first[label] = first.get(label, 0) + sums
        return first
