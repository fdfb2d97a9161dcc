"""Run `predict`, and write its rows."""

import sys
from functools import partial

from linfit.cli.flags import PredictOutput
from linfit.cli.messages import progress_bar, tell
from linfit.errors import UsageError
from linfit.files import check_outputs, filling, replacing
from linfit.notes import note
from linfit.options.flag import as_list
from linfit.options.predicting import PredictOptions
from linfit.reading.streams import expand
from linfit.report.rows import Sheet
from linfit.results import model_file
from linfit.results.points import points
from linfit.workflows.predict import Prediction, predicting


def run_predict(path: str, data: list[str], options: PredictOptions, output: PredictOutput) -> int:
    target = output.output or "-"
    shown = target == "-" and sys.stdout.isatty()
    form = output.format or ("table" if shown else "csv")
    if output.at and data:
        raise UsageError("--at names its own points, so it does not go with a DATA file.")
    if not output.at and not data:
        if path == "-" or sys.stdin.isatty():
            raise UsageError("name a DATA file to score, or give a point with --at COL=VALUE.")
        data = ["-"]
    if path == "-" and "-" in data:
        raise UsageError("the model and the data cannot both come from standard input. Save one to a file.")
    if output.escape_formulas and form != "csv":
        raise UsageError("--escape-formulas is for CSV. Add --format csv.")
    if options.scheduler and (target == "-" or form != "csv"):
        raise UsageError("with --scheduler, workers write CSV parts. Name a new folder with --output.")
    inputs: list[object] = [*(names := expand(data))]
    if not options.scheduler:
        check_outputs({"--output": target}, [path, *names])
    model = model_file.load(path).model
    if output.at:
        origin, options = points(model, as_list(output.at), options)
        inputs = [origin]
    copy = "none" if output.no_inputs else "cells" if form != "csv" or output.escape_formulas else "lines"
    with (
        progress_bar(not (output.quiet or shown)) as progress,
        predicting(model, inputs, options, copy, progress) as run,
    ):
        sheet = Sheet(
            form, run.titles if form == "csv" else run.inputs, run.names, output.digits, output.escape_formulas
        )
        if options.scheduler:
            with filling(target) as folder:
                run.distribute(partial(sheet.write_part, folder))
        elif form == "table":
            _tabulate(run, sheet, target)
        else:
            with replacing(target) as stream:
                sheet.write(stream, run.stream(sheet.render))
    idle = [note("--digits had no effect: JSON keeps every digit.")] if output.digits and form == "json" else []
    tell([*run.notes(), *idle], output.quiet)
    return 0


def _tabulate(run: Prediction, sheet: Sheet, target: str) -> None:
    """One table for each chunk, so that memory stays bounded."""
    from linfit.report import terminal

    with replacing(target) as stream:
        for rows in run.stream(sheet.render):
            stream.write(terminal.render([sheet.table(rows)], plain=target != "-").encode(errors="backslashreplace"))
