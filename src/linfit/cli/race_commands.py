"""Run `compare`, `simulate` and `solvers`."""

import os
from functools import partial

from linfit.cli.flags import Output, RaceOutput, SimulateOutput
from linfit.cli.messages import progress_bar, tell
from linfit.cli.output import check_writable, deliver, emit, write, write_animation, write_report
from linfit.errors import warning
from linfit.files import replacing
from linfit.options.racing import CompareOptions, SimulateOptions
from linfit.reading.streams import expand
from linfit.report import tidy
from linfit.report.destinations import check_outputs


def run_compare(data: list[str], options: CompareOptions, output: RaceOutput) -> int:
    from linfit.estimation.solver_choice import files_of
    from linfit.race import race_csv
    from linfit.race.compare import race
    from linfit.race.race_report import report
    from linfit.race.suite import tasks_of

    tasks = tasks_of(expand(data), options)
    suite = [] if options.suite is None else [os.fspath(options.suite)]
    check_writable(
        [*suite, *files_of(options), *(path for task in tasks for path in task.inputs if isinstance(path, str))],
        output,
        {},
    )
    with progress_bar(not output.quiet) as progress:
        outcome = race(tasks, options, progress, output.draws, output.animate is not None)
    result = outcome.result
    notes = list(result.notes)
    if output.trace is not None:
        write(output.trace, tidy.as_csv(race_csv.trace(outcome.histories, "file" if result.ranking else None)))
    chart = None
    if output.draws:
        from linfit.race.race_panels import chart_of

        chart, remarks = chart_of(outcome, output.panels)
        notes += remarks if chart else [warning("no solver ran, so nothing was drawn.")]
    if output.animate is not None:
        from linfit.race.race_panels import stages_of

        notes += write_animation(output.animate, "A race of solvers", stages_of(outcome, dict(options.swept)))
    document = partial(report, result, outcome.histories)
    write_report(output, "A race of solvers", partial(document, details=True), chart, notes)
    printed = partial(emit, output, result, race_csv.runs, partial(document, details=output.details))
    deliver(output, "-" in (output.trace, output.report), notes, chart, printed)
    return 0


def run_simulate(options: SimulateOptions, output: SimulateOutput) -> int:
    from linfit.race.simulation import Simulation

    check_outputs({"-o": output.output}, [])
    simulation = Simulation(options)
    tell(simulation.notes(), output.quiet)
    with replacing(output.output or "-") as stream:
        simulation.write(stream)
    return 0


def run_solvers(output: Output) -> int:
    from linfit.race.catalogue import catalogue, report, rows

    found = catalogue()
    emit(output, found, rows, partial(report, found))
    return 0
