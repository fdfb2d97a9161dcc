"""Run `predict`, and write its rows."""

import os
import sys
from functools import partial

from linfit.cli.flags import PredictOutput
from linfit.cli.messages import progress_bar, tell
from linfit.cli.output import write
from linfit.errors import UsageError, note
from linfit.files import filling, replacing
from linfit.inference.accuracy import Accuracy
from linfit.model import model_file
from linfit.model.predict import points, predicting
from linfit.options.flag import as_list
from linfit.options.saved_models import PredictOptions
from linfit.reading.streams import expand
from linfit.report.destinations import TYPED, Destination, check_ending, check_outputs
from linfit.report.record import as_json
from linfit.report.sheets import DELIMITERS, Sheet


def run_predict(path: str, data: list[str], options: PredictOptions, output: PredictOutput) -> int:
    only_metrics = output.metrics == "-" and output.output is None
    target = os.devnull if only_metrics else output.output or "-"
    shown = target == "-" and sys.stdout.isatty()
    named = Destination.of(target)
    form = named.format or output.format or ("table" if shown else "csv")
    if output.at and data:
        raise UsageError("--at names its own points, so it does not go with a DATA file.")
    if not output.at and not data:
        if path == "-" or sys.stdin.isatty():
            raise UsageError("name a DATA file to score, or give a point with --at COL=VALUE.")
        data = ["-"]
    if path == "-" and "-" in data:
        raise UsageError("the model and the data cannot both come from standard input. Save one to a file.")
    inputs: list[object] = [*(names := expand(data))]
    if options.scheduler:
        check_ending("--output", target)
    check_outputs({"--output": None if options.scheduler else target, "--metrics": output.metrics}, [path, *names])
    if only_metrics and (idle := output.given("no_inputs", "digits", "escape_formulas") + options.given("interval")):
        raise UsageError(f"{idle[0]} does not go with --metrics -, which writes no rows. Add --output FILE for those.")
    if only_metrics and output.format not in (None, "json"):
        raise UsageError(f"--metrics writes JSON. Drop --format {output.format}, or add --output FILE for the rows.")
    if output.format not in (None, form):
        raise UsageError(f"--format {output.format} does not suit the name {target}. Drop it, or change the ending.")
    if output.escape_formulas and form not in DELIMITERS:
        raise UsageError("--escape-formulas is for CSV. Add --format csv.")
    if options.scheduler and not only_metrics and (target == "-" or form not in (*DELIMITERS, *TYPED)):
        raise UsageError("with --scheduler, workers write parts in CSV or Parquet. Name a new folder with --output.")
    model = model_file.load(path).model
    if output.at:
        origin, options = points(model, as_list(output.at), options)
        inputs = [origin]
    copy = (
        "none"
        if output.no_inputs or only_metrics
        else "lines"
        if form == "csv"
        else "values"
        if form in TYPED
        else "cells"
    )
    with (
        progress_bar(not (output.quiet or shown)) as progress,
        predicting(model, inputs, options, copy, progress, output.metrics is not None) as run,
    ):
        titles = run.titles if form in DELIMITERS else run.inputs
        escape = not output.no_escape_formulas
        sheet = Sheet(form, named.compression, titles, run.names, output.digits, escape, styled=target == "-")
        metrics: Accuracy | None
        if only_metrics:
            run.measure()
            metrics = run.accuracy()
        elif options.scheduler:
            ending = f".{form}{os.path.splitext(target.rstrip('/'))[1] if named.compression else ''}"
            with filling(target) as folder:
                run.distribute(partial(sheet.write_part, folder, ending))
                run.check_scored()
                metrics = run.accuracy() if output.metrics else None
        else:
            with replacing(target) as stream:
                sheet.write(stream, run.stream(sheet.render))
                run.check_scored()
                metrics = run.accuracy() if output.metrics else None
    if output.metrics:
        write(output.metrics, as_json(metrics, indent=2))
    notes = list(run.notes())
    if output.digits and form in ("json", *TYPED):
        notes.append(note(f"--digits had no effect: {'JSON' if form == 'json' else form.title()} keeps every digit."))
    tell(notes, output.quiet)
    return 0
