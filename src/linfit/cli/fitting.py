"""Run `fit`, `compare` and `solvers`, and send their results where the flags say."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from linfit.cli.flags import FitOutput, Output, RaceOutput
from linfit.cli.messages import progress_bar, tell
from linfit.errors import Caution, listed
from linfit.files import check_outputs, replacing
from linfit.options.fitting import FitOptions
from linfit.options.racing import CompareOptions
from linfit.reading.streams import expand
from linfit.report import tidy, typeset
from linfit.report.document import Document, Figures
from linfit.results.strict_json import as_json

if TYPE_CHECKING:
    from linfit.report.charts import Chart

NOT_CONVERGED = 3


def run_fit(data: list[str], options: FitOptions, output: FitOutput) -> int:
    from linfit.report import fit_report, groups_report
    from linfit.report.rows import write_residuals
    from linfit.results import model_file
    from linfit.workflows.fit import fit, fit_each

    inputs = _checked(data, output, {"--save": output.save, "--residuals": output.residuals})
    sink = partial(write_residuals, output.residuals) if output.residuals else None
    with progress_bar(not output.quiet and output.residuals != "-") as progress:
        plotted = output.plot is not None
        outcome = (
            fit_each(inputs, options, progress, plotted)
            if output.each
            else fit(inputs, options, progress, plotted, sink)
        )
    record, notes = outcome.record, list(outcome.record["notes"])
    if output.save is not None and outcome.model is not None:
        model_file.save(outcome.model, output.save)
    elif output.save is not None:
        notes.append(Caution("no model was saved, because the fit diverged."))
    if output.trace is not None:
        names = {label: record.get("groups", {"": record})[label]["solver"]["name"] for label in outcome.traces}
        traces = {(label, names[label]): points for label, points in outcome.traces.items()}
        _write(output.trace, tidy.as_csv(tidy.trace(traces, "group" if "groups" in record else None)))
    chart = None
    if plotted:
        from linfit.report.charts import of_fit

        chart = of_fit(record, outcome.scenes)
    if output.format == "csv" and (
        hidden := options.given("anova", "diagnostics") + options.given("folds", "fold_column") * (not options.tuned)
    ):
        notes.append(Caution(f"CSV holds only the terms. For {listed(hidden)}, use another --format."))
    report = (groups_report if "groups" in record else fit_report).report
    taken = "-" in (output.save, output.trace, output.residuals)
    _deliver(output, taken, notes, chart, lambda: _emit(output, record, tidy.terms, partial(report, record)))
    return 1 if outcome.unread else 0 if outcome.converged else NOT_CONVERGED


def run_compare(data: list[str], options: CompareOptions, output: RaceOutput) -> int:
    from linfit.report.race_report import report
    from linfit.workflows.compare import compare
    from linfit.workflows.plot_data import MOST_SCENES

    inputs = _checked(data, output, {})
    with progress_bar(not output.quiet) as progress:
        contest = compare(inputs, options, progress, output.plot is not None)
    record, notes, chart = contest.record, list(contest.record["notes"]), None
    if output.trace is not None:
        _write(output.trace, tidy.as_csv(tidy.trace(contest.traces, "file" if options.each else None)))
    if output.plot is not None:
        from linfit.report.charts import of_race

        whole = of_race(contest.traces, contest.landscapes)
        chart = whole[:MOST_SCENES]
        notes += [f"--plot draws only the first {MOST_SCENES} files."] * (len(whole) > MOST_SCENES)
        notes += [Caution("no solver ran, so nothing was drawn.")] * (not whole)
    document = partial(report, record, contest.traces)
    _deliver(output, output.trace == "-", notes, chart, lambda: _emit(output, record, tidy.runs, document))
    return 0


def run_solvers(output: Output) -> int:
    from linfit.report import race_report
    from linfit.workflows.catalogue import catalogue

    found, keys = catalogue(), ("aliases", "options", "accepts")
    rows = [
        ["name", "rule", *keys],
        *([each["name"], each["rule"], *(" ".join(each[key]) for key in keys)] for each in found),
    ]
    _emit(output, {"solvers": found}, lambda _: rows, lambda _: race_report.catalogue(found))
    return 0


def _checked(data: list[str], output: RaceOutput, more: dict[str, str | None]) -> list[str]:
    """The inputs, once it is known that the outputs can be written."""
    inputs, picture = expand(data), None if output.plot == "-" else output.plot
    check_outputs({"--trace": output.trace, "--plot": picture, **more}, inputs)
    if picture is not None:
        from linfit.report import image_plot

        image_plot.check(picture)
    return inputs


def _deliver(
    output: RaceOutput, taken: bool, notes: list[str], chart: "Chart | None", emit: Callable[[], None]
) -> None:
    """Files come first, so that a closed pipe loses none. `taken` says that a file has had standard output."""
    if chart and output.plot is not None and output.plot != "-":
        from linfit.report import image_plot

        image_plot.save(chart, output.plot, shared_legend=not isinstance(output, FitOutput))
    if idle := output.given("format", "digits") if taken else output.given("digits") * (output.format == "json"):
        notes.append(f"{listed(idle)} had no effect: {'no report is printed' if taken else 'JSON keeps every digit'}.")
    if not taken:
        emit()
    if chart and output.plot == "-":
        from linfit.report import terminal_plot

        terminal_plot.show(chart, stderr=taken or output.format not in (None, "table"))
    tell(notes, output.quiet)


def _emit(
    output: Output,
    record: dict[str, Any],
    rows: Callable[[dict[str, Any]], Iterable[Sequence[Any]]],
    document: Callable[[Figures], Document],
) -> None:
    figure = Figures(output.digits or 6)
    if output.format == "json":
        _write("-", as_json(record, indent=None if len(record.get("groups", ())) > 100 else 2))
    elif output.format == "csv":
        _write("-", tidy.as_csv(rows(record), output.digits))
    elif output.format in ("markdown", "latex"):
        _write("-", (typeset.markdown if output.format == "markdown" else typeset.latex)(document(figure)))
    else:
        from linfit.report import terminal

        print(terminal.render(document(figure)), end="")


def _write(path: str, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))
