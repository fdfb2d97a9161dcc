"""Stream new rows, or the points that --at names, through a model."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from itertools import chain, product
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from linfit import limits
from linfit.design.conditions import Condition, no_row_meets
from linfit.design.derived import Derived, inputs_of
from linfit.design.design import ONLY_GROUP, Design, distinct
from linfit.design.lookup import split_pairs
from linfit.design.selection import request_with
from linfit.design.variable import Variable
from linfit.errors import DataError, Note, UsageError, counted, listed, note, quoted, suggestion, warning
from linfit.inference import new_rows
from linfit.inference.accuracy import Accuracy
from linfit.inference.predictor import FittedModel
from linfit.inference.scoring import Observations, Scorer
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.losses import is_likelihood
from linfit.options.flag import as_list
from linfit.options.saved_models import PredictOptions
from linfit.reading import arrays
from linfit.reading.column import Column, matches
from linfit.reading.source import CHUNK_BYTES, POINT, Progress, Source
from linfit.reading.streams import Origin
from linfit.reading.table import Place, Request, Table
from linfit.reading.values import numbers_of, stored
from linfit.summary.totals import without_totals

_PART_CHUNKS = 8  # in each file that a cluster writes
Output = TypeVar("Output")
Render = Callable[[Table, Floats], Output]
_RANGE = re.compile(r"(.*[^.])\.\.([^:]+)(?::(.+))?")
_GROUPED = re.compile(r"\D{0,3}\d{1,3}(,\d{3})+(\.\d+)?")
_STEPS = 10  # in a range that gives no step


@contextmanager
def predicting(
    model: FittedModel,
    inputs: list[Any],
    options: PredictOptions,
    copy: str,
    progress: Progress | None = None,
    measured: bool = False,
) -> Iterator["Prediction"]:
    """`copy` says what each table carries of the input: `none`, its `cells`, their `values`, or whole `lines`.

    If the predictions are to be `measured`, the target must be there and readable.
    """
    _check_interval(model, options.interval)
    design = model.design
    hints = _stored(design, [*design.predictor_numbers, *design.predictor_texts, *design.targets])
    as_is = [name for name, each in design.columns.items() if each.as_is]
    with Source(inputs, options, hints, progress, as_is) as source:
        yield Prediction(replace(model, design=new_rows.derivable(design, source)), source, options, copy, measured)


def _stored(design: Design, names: Iterable[str]) -> list[str]:
    return [each.name for each in stored(design.columns[name] for name in names)]


@dataclass(frozen=True)
class _Writing(Generic[Output]):
    """Scores and renders each chunk. As a job, it leaves its outputs where they are made."""

    request: Request
    where: Condition | None
    scorer: Scorer
    typed: Mapping[int, Column]  # the copied columns, by their places, whose text is to be written as numbers
    render: Render[Output]

    def run(self, table: Table) -> tuple[Output, Observations, Table]:
        table = self.where.apply(table) if self.where else table
        scores, seen = self.scorer.score(table)
        for place, column in self.typed.items():
            if table.cells[place].type == pa.string():
                table.cells[place] = arrays.from_numbers(numbers_of(table, column))
        return self.render(table, scores), seen, replace(table, columns={}, records=None, cells=[])

    def map(self, table: Table) -> Observations:
        return self.run(table)[1]

    def merge(self, first: Observations, second: Observations) -> Observations:
        first.add(second)
        return first


@dataclass(frozen=True)
class _Watching:
    """A pass for the sake of what every pass watches for."""

    request: Request

    def map(self, table: Table) -> int:
        return len(table.lines)

    def merge(self, first: int, second: int) -> int:
        return first + second


class Prediction:
    """One source's rows on their way through a model."""

    def __init__(self, model: FittedModel, source: Source, options: PredictOptions, copy: str, measured: bool) -> None:
        self._model = model
        self._source = source
        self._seen = Observations()
        self.inputs = list(source.columns) if copy != "none" else []
        self.titles = source.parts[0].titles if self.inputs else []
        design = model.design

        def has(variable: Variable | None) -> bool:
            names = _stored(design, [*variable.numbers, *variable.texts] if variable else [])
            return bool(names) and all(len(matches(name, source.columns)) == 1 for name in names)

        scorer = Scorer(
            model,
            options.interval,
            options.level or model.level,
            strict=options.missing == "error",
            targeted=measured or has(design.response),
            exacting=measured,
            weighted=options.interval == "prediction" and has(design.weights),
            counted=is_likelihood(model.loss) and has(design.weights),
            tallied=has(design.frequency),
        )
        if options.interval == "prediction" and design.weights is not None and not scorer.weighted:
            raise DataError(
                f"the model has weights, so a prediction interval needs each row's {quoted(design.weights.name)}. "
                "Give that too, or use --interval confidence."
            )
        numbers = scorer.numbers + [name for each in scorer.observed for name in each.numbers]
        texts = scorer.texts + [name for each in scorer.observed for name in each.texts]
        if measured and not has(design.response):
            raise DataError(
                f"--metrics needs the target, and {source.name} lacks {listed(map(quoted, design.targets))}."
            )
        for name in _stored(design, numbers + texts):
            source.find(name, adopt=True)
        design = new_rows.adapted(model, source, scorer.numbers)
        self._scorer = replace(scorer, model=replace(model, design=design))
        self._where = Condition.read("--where", as_list(options.where), source, design.texts)
        request = request_with(design, numbers, texts, [self._where], CHUNK_BYTES)
        source.keep_pipes(math.inf if measured else 0)
        if measured:
            summed = stored(design.columns[name] for name in dict.fromkeys(numbers))[:2]
            source.watch = replace(source.watch, summed=summed)
            without_totals(source, lambda: source.reduce(_Watching(request), "checking totals"))
            source.watch = replace(source.watch, keeps_totals=True)
        self._request = replace(request, copy=list(source.columns) if self.inputs else None, verbatim=copy == "lines")
        plain = {name for name in numbers if design.columns[name].kind == "number" and name not in texts}
        plain -= source.computed.keys()
        self._typed = {
            place: design.columns[name]
            for place, name in enumerate(source.columns)
            if copy == "values" and name in plain
        }
        self.names = distinct(scorer.names, self.inputs)

    def stream(self, render: Render[Output], on_lines: Callable[[Integers], None] | None = None) -> Iterator[Output]:
        """Each chunk's output, in order. `on_lines` is told the lines, or rows, that --where keeps of each."""
        job = _Writing(self._request, self._where, self._scorer, self._typed, render)
        for output, seen, table in self._source.stream(self._request, job.run, "predicting"):
            self._seen.add(seen)
            if on_lines is not None:
                on_lines(self._source.line(Place(table.key, 0))[1] + table.lines)
            if seen.rows:
                yield output
        self._check_kept()

    def check_scored(self) -> None:
        """Once all rows are read: having scored none of them is a failure."""
        if 0 < self._seen.rows == self._seen.unscored:
            raise DataError(f"no row of {self._source.name} could be scored: {self._seen.why_unscored}.")

    def accuracy(self) -> Accuracy:
        """Once all rows are scored."""
        if not self._seen.errors:
            raise DataError(
                f"no row of {self._source.name} has both a prediction and a target, so there are no metrics."
            )
        return self._seen.errors[ONLY_GROUP].accuracy()

    def _check_kept(self) -> None:
        if self._where is not None and not self._seen.rows:
            raise no_row_meets("--where", self._source)

    def measure(self) -> None:
        """Score the rows, and keep none."""
        self.distribute(_discard)
        self.check_scored()

    def distribute(self, render: Render[None]) -> None:
        """Run `render` on threads, or on the cluster's workers."""
        request = replace(self._request, size=_PART_CHUNKS * CHUNK_BYTES)
        self._seen = (
            self._source.reduce(_Writing(request, self._where, self._scorer, self._typed, render), "predicting")
            or Observations()
        )
        self._check_kept()

    def notes(self) -> Iterator[Note]:
        """Once all rows are scored."""
        scorer = self._scorer
        design = self._model.design
        if self._source.name != POINT:
            yield from self._source.notes
        if not self._model.converged:
            yield warning("this model's fit did not converge, so its predictions are not the solution's.")
        if self.names != scorer.names:
            yield note(f"the input has such columns already, so the new ones are {listed(self.names)}.")
        if again := [quoted(name) for name in self._source.computed if matches(name, self._source.columns)]:
            yield note(f"derived {listed(again)} again, and did not use the input's own.")
        if design.classes:
            yield note(
                f"predictions are the probability that {quoted(design.response.name)} is {quoted(design.classes[1])}."
            )
        elif design.response.expression[0] != "column":
            yield note(f"predictions are on the scale of {design.response.name}, not of {listed(design.targets)}.")
        yield from self._seen.notes()
        if scorer.weighted and design.weights is not None:
            yield note(f"prediction intervals are for each row's weight in {quoted(design.weights.name)}.")
        if scorer.exacting:
            yield from self._seen.untargeted_notes(len(scorer.observed) > 1)
        for errors in () if scorer.exacting else self._seen.errors.values():
            accuracy = errors.accuracy()
            yield note(f"against {design.response.name} on {counted(accuracy.rows, 'row')}: {accuracy}.")


def _discard(table: Table, scores: Floats) -> None:
    pass


def _check_interval(model: FittedModel, interval: str | None) -> None:
    covariances = [each.covariance for each in model.predictors.values() if each.covariance is not None]
    if interval and model.design.absorbed:
        raise DataError("--interval does not go with absorbed effects, whose errors are not kept. Write them as terms.")
    if interval == "prediction" and is_likelihood(model.loss):
        raise DataError(f"a {model.loss.name} model has intervals only for its means. Use --interval confidence.")
    if interval and not covariances:
        raise DataError(
            "this model has no valid intervals: it is penalised, under inequalities, not converged or without "
            "residual freedom. For intervals under shrinkage, fit with --bayes."
        )
    if interval == "prediction" and all(math.isnan(each.sigma) for each in covariances):
        raise DataError(
            "a robust fit has no model of the noise, so it has no prediction intervals. Use --interval confidence, "
            "or fit two quantiles with --loss quantile."
        )


def points(model: FittedModel, given: list[str], options: PredictOptions) -> tuple[Origin, PredictOptions]:
    """The table, in which the first column named varies slowest, and the options that read it."""
    design = model.design
    needed = list(dict.fromkeys(design.predictor_numbers + design.predictor_texts))
    known = list(dict.fromkeys(needed + design.numbers + inputs_of(needed, design.columns)))
    if idle := options.given(*options.LAYOUT, "scheduler"):
        raise UsageError(f"{idle[0]} is for files, so it does not go with --at.")
    columns: dict[str, list[str]] = {}
    for name, text in split_pairs("--at", given, known):
        if not (found := matches(name, known)):
            raise DataError(f"--at: the model has no column {quoted(name)}. {suggestion(name, needed)}")
        columns.setdefault(found[0], []).extend(_values(model, found[0], text, options))
    if both := [name for name in columns if not columns.keys().isdisjoint(inputs_of([name], design.columns))]:
        raise UsageError(f"--at gives both {quoted(both[0])} and what it is derived from. Drop one of the two.")
    if lacking := _lacking([design.columns[name] for name in needed], columns):
        raise DataError(f"--at needs a value for {listed(map(quoted, lacking))} too.")
    _check_size(math.prod(map(len, columns.values())))
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *product(*columns.values())])
    return Origin(POINT, table.getvalue().encode(errors="replace")), replace(
        options, delimiter=",", skip_rows=0, missing="error"
    )


def _lacking(needed: Iterable[Column], given: Collection[str]) -> list[str]:
    found = (
        _lacking(each.inputs, given) if isinstance(each, Derived) else [each.name]
        for each in needed
        if each.name not in given
    )
    return list(dict.fromkeys(chain(*found)))


def _values(model: FittedModel, column: str, text: str, options: PredictOptions) -> list[str]:
    """A comma separates values, unless it belongs to a level, to a date, or to a number as the options spell them."""
    kind = model.design.columns[column]
    if column in model.design.predictor_texts or kind.kind == "text":
        whole = text.strip() in model.levels.get(column, ())
    else:
        whole = "," in (options.decimal, options.thousands) or (
            kind.kind == "date" and "," in (options.date_format or kind.date_format)
        )
    if whole and kind.kind != "number":
        return [text]
    own_marks = kind.kind == "number" and column in model.design.numbers and not options.decimal_mark
    if own_marks and (plain := _plain(text, kind)) != text:
        return [plain]
    if not whole and _GROUPED.fullmatch(text.strip()) and kind.kind == "number" and re.search(r",0\d", text):
        raise UsageError(
            f"--at cannot tell whether {quoted(text)} is one number or a list. Pass --thousands ',' for one number, "
            "or give each value its own --at."
        )
    values: list[str] = []
    for piece in [text] if whole else text.split(","):
        found = _RANGE.fullmatch(piece.strip()) if kind.kind != "text" else None
        low, *rest = (
            each and (_plain(each, kind) if own_marks else each) for each in (found.groups() if found else [piece])
        )
        values += _range(low, *rest, dated=kind.kind == "date") if found else [low]
    return values


def _plain(text: str, column: Column) -> str:
    """A number that has the marks of the model's own data, with a decimal point instead. Other text stays."""
    if not (column.group_mark or column.decimal_mark):
        return text
    group = re.escape(column.group_mark or "")
    decimal = re.escape(column.decimal_mark or ".")
    digits = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+"
    found = re.fullmatch(rf"([^\d.,]*)({digits})(?:{decimal}(\d+))?([^\d.,]*)", text)
    if found is None:
        return text
    whole = re.sub(r"\D", "", found[2])
    return found[1] + whole + (f".{found[3]}" if found[3] else "") + found[4]


def _range(low: str, high: str, step: str | None, *, dated: bool) -> list[str]:
    """From low up to high. Dates step in whole days."""
    try:
        first, last = (Decimal(int(np.datetime64(end, "D").astype(int)) if dated else end) for end in (low, high))
        stride = Decimal(step) if step else (last - first) / _STEPS
        stride = max(stride.to_integral_value(), Decimal(1)) if dated else stride
        if not (last > first and stride > 0):
            raise ValueError
        count = int((last - first) / stride) + 1
    except (InvalidOperation, ValueError, OverflowError):
        raise UsageError(
            f"--at cannot read the range {quoted(f'{low}..{high}')}. Write LOW..HIGH or LOW..HIGH:STEP, with numbers "
            "or with dates such as 2024-03-01."
        ) from None
    _check_size(count)
    values = [first + stride * number for number in range(count)]
    return [str(np.datetime64(int(value), "D")) if dated else f"{value.normalize():f}" for value in values]


def _check_size(count: int) -> None:
    if count > limits.GRID_POINTS:
        raise UsageError(f"--at names over {limits.GRID_POINTS:,} points, the limit. Use longer steps, or a file.")
