"""Run `table`."""

from collections.abc import Iterator

from linfit.cli.flags import PlotOutput
from linfit.cli.output import check_picture, deliver, emit
from linfit.errors import UsageError, listed, note, quoted
from linfit.model import table_report
from linfit.model.model_table import table
from linfit.options.saved_models import TableOptions
from linfit.reading.streams import expand
from linfit.report.destinations import check_outputs
from linfit.report.document import Decimals, Document, Figures


def run_table(models: list[str], options: TableOptions, output: PlotOutput) -> int:
    paths = expand(models)
    check_outputs({"--plot": output.plot}, paths)
    check_picture(output.plot)
    if options.decimals is not None and output.digits is not None:
        raise UsageError(
            "--decimals does not go with --digits: one counts from the point, the other from the first digit."
        )
    result = table(paths, options)
    notes = list(result.notes)
    chart = None
    if output.plot is not None:
        from linfit.fitting.coefficient_plot import chart_of

        chart = chart_of(result.columns, keep=result.terms if options.keep else None)
    if output.format == "json" and (
        idle := options.given("stars", "decimals", "ratios", *(() if chart else ("keep", "label")))
    ):
        notes.append(note(f"{listed(idle)} had no effect: JSON holds each model whole."))
    if chart and options.ratios:
        notes.append(note("--plot draws the coefficients, which are the logarithms of the ratios."))
    decimals = None if options.decimals is None else Decimals(options.decimals)
    if decimals and output.format != "json" and (lost := table_report.rounded_away(result, decimals)):
        notes.append(note(f"{listed(map(quoted, lost))} shows as 0. Raise --decimals, or fit it in larger units."))

    def document(figure: Figures) -> Document:
        return table_report.report(result, options.stars, output.digits is None, decimals or figure)

    def rows(_: object) -> Iterator[list[object]]:
        for row in table_report.rows(result, options.stars):
            yield [decimals(each) if decimals and isinstance(each, float) and each == each else each for each in row]

    def show() -> None:
        emit(output, result.record, rows, document)

    deliver(output, False, notes, chart, show)
    return 0
