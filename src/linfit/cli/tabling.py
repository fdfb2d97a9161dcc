"""Run `table`."""

from functools import partial

from linfit.cli.flags import Output
from linfit.cli.messages import tell
from linfit.cli.output import emit
from linfit.errors import listed
from linfit.notes import note
from linfit.options.tabling import TableOptions
from linfit.reading.streams import expand
from linfit.report import table_report
from linfit.workflows.table import table


def run_table(models: list[str], options: TableOptions, output: Output) -> int:
    result = table(expand(models), options)
    notes = list(result.notes)
    if output.format == "json" and (idle := options.given("stars", "keep")):
        notes.append(note(f"{listed(idle)} had no effect: JSON holds each model whole."))
    document = partial(table_report.report, result, options.stars, output.digits is None)
    emit(output, result.record, lambda _: table_report.rows(result, options.stars), document)
    tell(notes, output.quiet)
    return 0
