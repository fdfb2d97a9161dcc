"""The `predict` workflow: stream new rows through a model."""

import csv
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from linfit.design.design import Design, distinct
from linfit.design.lists import split_pairs
from linfit.errors import Caution, DataError, UsageError, counted, listed, quoted, suggestion
from linfit.numerics.linalg import Floats
from linfit.options.predicting import PredictOptions
from linfit.reading import dates
from linfit.reading.sample import sample_columns
from linfit.reading.source import CHUNK_BYTES, POINT, Progress, Source
from linfit.reading.spelling import matches
from linfit.reading.streams import Origin
from linfit.reading.table import Request, Table
from linfit.reading.values import Decoder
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
    hints = [
        *design.numeric_features,
        *design.text_features,
        *design.targets,
        *([design.by] if design.by else []),
    ]
    with Source(inputs, options, hints, progress) as source:
        yield Prediction(model, source, options, copy)


def point(model: FittedModel, values: list[str], options: PredictOptions) -> tuple[Origin, PredictOptions]:
    """--at as a table of one row, with the options that read it."""
    design = model.design
    needed = list(dict.fromkeys([*design.numeric_features, *design.text_features, *([design.by] if design.by else [])]))
    known, row = list(dict.fromkeys(needed + design.numbers)), {}
    for name, value in split_pairs("--at", values, known):
        if not (found := matches(name, known)):
            raise DataError(f"--at: the model has no column {quoted(name)}. {suggestion(name, needed)}")
        if found[0] in row:
            raise UsageError(f"--at gives {quoted(found[0])} twice, but it scores one point. Put several in a file.")
        row[found[0]] = value
    if lacking := [name for name in needed if name not in row]:
        raise DataError(f"--at needs a value for {listed(map(quoted, lacking))} too.")
    if idle := options.given("delimiter", "encoding", "skip_rows", "no_header", "sheet", "scheduler"):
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
    def __init__(self, model: FittedModel, source: Source, options: PredictOptions, copy: str) -> None:
        self._source, self._seen, design = source, Observations(), model.design
        self.inputs = list(source.columns) if copy != "none" else []
        self.titles, self._cautions = source.parts[0].titles if self.inputs else [], _cautions(model, source)

        def has(name: str | None) -> bool:
            return name is not None and len(matches(name, source.columns)) == 1

        weighted = options.interval == "prediction" and has(design.weights)
        targeted, strict = all(map(has, design.targets)), options.missing == "error"
        scorer = Scorer(design, model.fits, options.interval, options.level or model.level, strict, targeted, weighted)
        numbers = scorer.numbers + design.targets * targeted
        for name in numbers + scorer.texts:
            source.find(name, adopt=True)
        self._scorer = replace(scorer, design=self._adapted(design, scorer.numbers, options))
        source.keep_pipes(0)
        request = self._scorer.design.request(numbers, scorer.texts, CHUNK_BYTES)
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

    def notes(self) -> Iterator[str]:
        """Once all rows are scored."""
        scorer, counts, design = self._scorer, self._seen.counts, self._scorer.design

        def by_cause(kind: str) -> str:
            return listed(f"{quoted(name)} ({count:,})" for (what, name), count in counts.items() if what == kind)

        yield from (
            ()
            if self._source.name == POINT
            else (Caution(each.text) if each.is_warning else each.text for each in self._source.notes)
        )
        yield from self._cautions
        if self.names != scorer.names:
            yield f"the input has such columns already, so the new ones are {listed(self.names)}."
        if design.response.expression[0] != "column":
            yield f"predictions are on the scale of {design.response.name}, not of {listed(design.targets)}."
        if counts["unscored", ""]:
            unseen = listed(f"{quoted(level)} in {quoted(name)}" for name, level in self._seen.examples.items())
            causes = [f"missing values in {by_cause('missing')}"] * bool(by_cause("missing"))
            causes += [f"unseen levels in {by_cause('unseen')}, such as {unseen}"] * bool(unseen)
            note = (
                f"no prediction for {counts['unscored', '']:,} of {counted(counts['rows', ''], 'row')}: "
                f"{'; '.join(causes)}."
            )
            yield Caution(note) if unseen else note
        if outside := counts["extrapolated", ""]:
            yield f"{counted(outside, 'row')} outside the training range of {by_cause('outside')}."
        if unrelated := by_cause("unrelated"):
            yield Caution(
                f"some rows break the dependence for which a term was dropped, so distrust them: {unrelated}."
            )
        if unbounded := counts["unbounded", ""]:
            yield (
                f"no interval for {counted(unbounded, 'row')}, whose fit has no errors or whose weight is not positive."
            )
        if scorer.interval == "prediction" and design.weights is not None:
            source = f"each row's weight in {quoted(design.weights)}" if scorer.weighted else "a weight of 1"
            yield (str if scorer.weighted else Caution)(f"prediction intervals are for {source}.")
        if (errors := self._seen.errors) is not None:
            mae, (spread, variation) = float(errors.mean[0]), errors.deviation.tolist()
            rmse = math.hypot(mae, spread)
            fit = f", R² {1 - (rmse / variation) ** 2:.6g}" if variation else ""
            yield (
                f"against {design.response.name} on {counted(errors.count, 'row')}: "
                f"RMSE {rmse:.6g}, MAE {mae:.6g}{fit}."
            )

    def _adapted(self, design: Design, numbers: list[str], options: PredictOptions) -> Design:
        """The model's kinds and markers, with this file's spelling of dates and digit groups."""
        own, columns = Decoder.of(options), dict(design.columns)
        dated = [name for name in numbers if columns[name].kind == "date"]
        if options.date_format and not dated:
            raise UsageError("--date-format does not apply, because the model has no dates.")
        for name, seen in (sample_columns(self._source, dated, ())[0] if dated else {}).items():
            if options.date_format:
                columns[name] = replace(columns[name], date_format=options.date_format)
            elif (
                seen.formats
                and columns[name].date_format not in seen.formats
                and seen.formats[0] not in (dates.ISO, dates.CLOCK)
            ):
                columns[name] = seen.column(self._source)
        decoder = Decoder(design.decoder.na + own.na, design.decoder.not_na + own.not_na, own.thousands)
        return replace(design, columns=columns, decoder=decoder)


def _cautions(model: FittedModel, source: Source) -> list[str]:
    records, mark = model.record.get("groups", {"": model.record}), model.design.decoder.thousands
    found: list[str] = []
    if any(records[label]["solver"]["status"] != "converged" for label in model.fits):
        found.append(Caution("this model's fit did not converge, so its predictions are not the solution's."))
    if mark in (".", ",") and source.reading.decimal_mark is None and source.name != POINT:
        found.append(
            Caution(f"the model was fitted with --thousands '{mark}'. If this file groups digits too, repeat it.")
        )
    return found


def _check_interval(model: FittedModel, interval: str | None) -> None:
    fits = model.fits.values()
    if interval and all(fit.factor is None for fit in fits):
        raise DataError(
            "this model has no valid intervals: it is penalised, under inequalities, not converged or without "
            "residual freedom. For intervals under shrinkage, fit with --bayes."
        )
    if interval == "prediction" and all(math.isnan(fit.sigma) for fit in fits):
        raise DataError(
            "a robust fit has no model of the noise, so it has no prediction intervals. Use --interval confidence, "
            "or fit two quantiles with --loss quantile."
        )
