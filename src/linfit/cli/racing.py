"""Run `compare` and `solvers`."""

from functools import partial

from linfit.cli.flags import Output, RaceOutput
from linfit.cli.messages import progress_bar
from linfit.cli.output import checked, deliver, emit, write
from linfit.notes import note, warning
from linfit.options.racing import CompareOptions
from linfit.report import tidy


def run_compare(data: list[str], options: CompareOptions, output: RaceOutput) -> int:
    from linfit.report.race_report import report
    from linfit.workflows.compare import compare
    from linfit.workflows.plot_data import MOST_SCENES

    inputs = checked(data, output, {})
    with progress_bar(not output.quiet) as progress:
        contest = compare(inputs, options, progress, output.plot is not None)
    record, notes, chart = contest.record, list(contest.record["notes"]), None
    if output.trace is not None:
        write(output.trace, tidy.as_csv(tidy.trace(contest.traces, "file" if options.each else None)))
    if output.plot is not None:
        from linfit.report.charts import of_race

        whole = of_race(contest.traces, contest.landscapes)
        chart = whole[:MOST_SCENES]
        notes += [note(f"--plot draws only the first {MOST_SCENES} files.")] * (len(whole) > MOST_SCENES)
        notes += [warning("no solver ran, so nothing was drawn.")] * (not whole)
    document = partial(report, record, contest.traces)
    deliver(output, output.trace == "-", notes, chart, lambda: emit(output, record, tidy.runs, document))
    return 0


def run_solvers(output: Output) -> int:
    from linfit.report import race_report
    from linfit.workflows.catalogue import catalogue

    found, keys = catalogue(), ("aliases", "options", "accepts")
    rows = [
        ["name", "rule", *keys],
        *([each["name"], each["rule"], *(" ".join(each[key]) for key in keys)] for each in found),
    ]
    emit(output, {"solvers": found}, lambda _: rows, lambda _: race_report.catalogue(found))
    return 0
