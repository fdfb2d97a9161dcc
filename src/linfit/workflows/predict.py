"""The `predict` workflow: stream new rows through a model."""

import csv
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from linfit.design.design import distinct
from linfit.design.lookup import split_pairs
from linfit.design.variable import Variable
from linfit.errors import DataError, UsageError, counted, listed, quoted, suggestion
from linfit.notes import Note, note, warning
from linfit.numerics.linalg import Floats
from linfit.options.predicting import PredictOptions
from linfit.reading.source import CHUNK_BYTES, POINT, Progress, Source
from linfit.reading.spelling import matches
from linfit.reading.streams import Origin
from linfit.reading.table import Request, Table
from linfit.results import new_rows
from linfit.results.model import FittedModel
from linfit.results.scoring import Observations, Scorer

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
    """`copy` says what each table carries of the input: `none`, its `cells`, or `lines` where it can."""
    _check_interval(model, options.interval)
    design = model.design
    hints = [*design.predictor_numbers, *design.predictor_texts, *design.targets]
    with Source(inputs, options, hints, progress) as source:
        yield Prediction(model, source, options, copy)


def point(model: FittedModel, values: list[str], options: PredictOptions) -> tuple[Origin, PredictOptions]:
    """--at as a table of one row, with the options that read it."""
    design = model.design
    needed = list(dict.fromkeys(design.predictor_numbers + design.predictor_texts))
    known, row = list(dict.fromkeys(needed + design.numbers)), {}
    for name, value in split_pairs("--at", values, known):
        if not (found := matches(name, known)):
            raise DataError(f"--at: the model has no column {quoted(name)}. {suggestion(name, needed)}")
        if found[0] in row:
            raise UsageError(f"--at gives {quoted(found[0])} twice, but it scores one point. Put several in a file.")
        row[found[0]] = value
    if lacking := [name for name in needed if name not in row]:
        raise DataError(f"--at needs a value for {listed(map(quoted, lacking))} too.")
    if idle := options.given(*options.LAYOUT, "scheduler"):
        raise UsageError(f"{idle[0]} is for files, so it does not go with --at.")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row, row.values()])
    origin = Origin(POINT, text.getvalue().encode(errors="replace"))
    return origin, replace(options, delimiter=",", skip_rows=0, missing="error")


@dataclass(frozen=True)
class _Writing(Generic[Output]):
    """A job whose outputs stay where they are made."""

    request: Request
    scorer: Scorer
    render: Render[Output]

    def map(self, table: Table) -> Observations:
        scores, seen = self.scorer.score(table)
        self.render(table, scores)
        return seen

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
        )
        numbers = scorer.numbers + (design.response.numbers if scorer.targeted else [])
        texts = scorer.texts + (design.response.texts if scorer.targeted else [])
        for name in numbers + texts:
            source.find(name, adopt=True)
        design = new_rows.adapted(design, source, scorer.numbers)
        self._scorer = replace(scorer, model=replace(model, design=design))
        source.keep_pipes(0)
        request = design.request(numbers, texts, CHUNK_BYTES)
        self._request = replace(request, copy=list(source.columns) if self.inputs else None, verbatim=copy == "lines")
        self.names = distinct(scorer.names, self.inputs)

    def stream(self, render: Render[Output]) -> Iterator[Output]:
        """Each chunk's output, in order."""

        def work(table: Table) -> tuple[Output, Observations]:
            scores, seen = self._scorer.score(table)
            return render(table, scores), seen

        for output, seen in self._source.stream(self._request, work, "predicting"):
            self._seen.add(seen)
            yield output

    def distribute(self, render: Render[None]) -> None:
        """Run `render` on the cluster's workers."""
        request = replace(self._request, size=_PART_CHUNKS * CHUNK_BYTES)
        self._seen = self._source.reduce(_Writing(request, self._scorer, render), "predicting") or Observations()

    def notes(self) -> Iterator[Note]:
        """Once all rows are scored."""
        scorer = self._scorer
        design = self._model.design
        if self._source.name != POINT:
            yield from self._source.notes
        if not self._model.converged:
            yield warning("this model's fit did not converge, so its predictions are not the solution's.")
        yield from new_rows.reading_notes(design, self._source)
        if self.names != scorer.names:
            yield note(f"the input has such columns already, so the new ones are {listed(self.names)}.")
        if design.response.expression[0] != "column":
            yield note(f"predictions are on the scale of {design.response.name}, not of {listed(design.targets)}.")
        yield from self._seen.notes()
        if scorer.interval == "prediction" and design.weights is not None:
            if scorer.weighted:
                yield note(f"prediction intervals are for each row's weight in {quoted(design.weights.name)}.")
            else:
                yield warning("prediction intervals are for a weight of 1.")
        if self._seen.errors is not None:
            accuracy = self._seen.errors.accuracy()
            yield note(f"against {design.response.name} on {counted(accuracy.rows, 'row')}: {accuracy}.")


def _check_interval(model: FittedModel, interval: str | None) -> None:
    covariances = [each.covariance for each in model.predictors.values() if each.covariance is not None]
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
