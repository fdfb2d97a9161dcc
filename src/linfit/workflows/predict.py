"""The `predict` workflow: stream new rows through a model."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import pyarrow as pa

from linfit.design.conditions import Condition, no_row_meets
from linfit.design.design import distinct
from linfit.design.selection import request_with
from linfit.design.variable import Variable
from linfit.errors import DataError, counted, listed, quoted
from linfit.notes import Note, note, warning
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.losses.likelihood_loss import LikelihoodLoss
from linfit.options.flag import as_list
from linfit.options.predicting import PredictOptions
from linfit.reading import arrays
from linfit.reading.source import CHUNK_BYTES, POINT, Progress, Source
from linfit.reading.spelling import matches
from linfit.reading.table import Place, Request, Table
from linfit.reading.values import Column, numbers_of
from linfit.results import new_rows
from linfit.results.model import FittedModel
from linfit.results.observations import Observations
from linfit.results.scoring import Scorer

_PART_CHUNKS = 8  # in each file that a cluster writes

Output = TypeVar("Output")
Render = Callable[[Table, Floats], Output]


@contextmanager
def predicting(
    model: FittedModel,
    inputs: list[Any],
    options: PredictOptions,
    copy: str,
    progress: Progress | None = None,
) -> Iterator["Prediction"]:
    """`copy` says what each table carries of the input: `none`, its `cells`, their `values`, or whole `lines`."""
    _check_interval(model, options.interval)
    design = model.design
    hints = [*design.predictor_numbers, *design.predictor_texts, *design.targets]
    with Source(inputs, options, hints, progress) as source:
        yield Prediction(model, source, options, copy)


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


class Prediction:
    """One source's rows on their way through a model."""

    def __init__(self, model: FittedModel, source: Source, options: PredictOptions, copy: str) -> None:
        self._model = model
        self._source = source
        self._seen = Observations()
        self.inputs = list(source.columns) if copy != "none" else []
        self.titles = source.parts[0].titles if self.inputs else []
        design = model.design

        def has(variable: Variable | None) -> bool:
            names = [*variable.numbers, *variable.texts] if variable else []
            return bool(names) and all(len(matches(name, source.columns)) == 1 for name in names)

        scorer = Scorer(
            model,
            options.interval,
            options.level or model.level,
            strict=options.missing == "error",
            targeted=has(design.response),
            weighted=options.interval == "prediction" and has(design.weights),
            counted=isinstance(model.loss, LikelihoodLoss) and has(design.weights),
        )
        if options.interval == "prediction" and design.weights is not None and not scorer.weighted:
            raise DataError(
                f"the model has weights, so a prediction interval needs each row's {quoted(design.weights.name)}. "
                "Give that too, or use --interval confidence."
            )
        numbers = scorer.numbers + [name for each in scorer.observed for name in each.numbers]
        texts = scorer.texts + [name for each in scorer.observed for name in each.texts]
        for name in numbers + texts:
            source.find(name, adopt=True)
        design = new_rows.adapted(model, source, scorer.numbers)
        self._scorer = replace(scorer, model=replace(model, design=design))
        self._where = Condition.read("--where", as_list(options.where), source, design.texts)
        source.keep_pipes(0)
        request = request_with(design, numbers, texts, [self._where], CHUNK_BYTES)
        self._request = replace(request, copy=list(source.columns) if self.inputs else None, verbatim=copy == "lines")
        plain = {name for name in numbers if design.columns[name].kind == "number" and name not in texts}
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

    def _check_kept(self) -> None:
        if self._where is not None and not self._seen.rows:
            raise no_row_meets("--where", self._source)

    def distribute(self, render: Render[None]) -> None:
        """Run `render` on the cluster's workers."""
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
        if design.classes:
            yield note(
                f"predictions are the probability that {quoted(design.response.name)} is {quoted(design.classes[1])}."
            )
        elif design.response.expression[0] != "column":
            yield note(f"predictions are on the scale of {design.response.name}, not of {listed(design.targets)}.")
        yield from self._seen.notes()
        if scorer.weighted and design.weights is not None:
            yield note(f"prediction intervals are for each row's weight in {quoted(design.weights.name)}.")
        for errors in self._seen.errors.values():
            accuracy = errors.accuracy()
            yield note(f"against {design.response.name} on {counted(accuracy.rows, 'row')}: {accuracy}.")


def _check_interval(model: FittedModel, interval: str | None) -> None:
    covariances = [each.covariance for each in model.predictors.values() if each.covariance is not None]
    if interval and model.design.absorbed:
        raise DataError("--interval does not go with absorbed effects, whose errors are not kept. Write them as terms.")
    if interval == "prediction" and isinstance(model.loss, LikelihoodLoss):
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
