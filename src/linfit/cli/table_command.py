"""Run `table`."""

from functools import partial

from linfit.cli.flags import PlotOutput
from linfit.cli.output import check_picture, deliver, emit
from linfit.errors import listed, note
from linfit.model import table_report
from linfit.model.model_table import table
from linfit.options.saved_models import TableOptions
from linfit.reading.streams import expand
from linfit.report.destinations import check_outputs


def run_table(models: list[str], options: TableOptions, output: PlotOutput) -> int:
    paths = expand(models)
    check_outputs({"--plot": output.plot}, paths)
    check_picture(output.plot)
    result = table(paths, options)
    notes = list(result.notes)
    chart = None
    if output.plot is not None:
        from linfit.fitting.coefficient_plot import chart_of

        chart = chart_of(result.columns, keep=result.terms if options.keep else None)
    if output.format == "json" and (idle := options.given("stars", *(() if chart else ("keep",)))):
        notes.append(note(f"{listed(idle)} had no effect: JSON holds each model whole."))
    document = partial(table_report.report, result, options.stars, output.digits is None)

    def show() -> None:
        emit(output, result.record, lambda _: table_report.rows(result, options.stars), document)

    deliver(output, False, notes, chart, show)
    return 0
