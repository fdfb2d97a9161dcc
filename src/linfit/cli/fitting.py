"""Run `fit`."""

from functools import partial

from linfit.cli.flags import FitOutput
from linfit.cli.messages import progress_bar
from linfit.cli.output import check_writable, deliver, emit, write, write_report
from linfit.design.formula import Formula
from linfit.errors import UsageError, listed
from linfit.estimation.solver_requests import files_of
from linfit.notes import warning
from linfit.options.fitting import FitOptions
from linfit.reading.streams import expand
from linfit.report import tidy
from linfit.report.groups_report import report
from linfit.results.fit import FitSet
from linfit.results.record import to_record
from linfit.workflows.fit import Outcome, fit, fit_each
from linfit.workflows.plot_data import Pictures

NOT_CONVERGED = 3


def run_fit(data: list[str], options: FitOptions, output: FitOutput) -> int:
    inputs = expand(data)
    written = {"--save": output.save, "--residuals": output.residuals, "--effects": output.effects}
    check_writable([*inputs, *files_of(options)], output, written)
    if output.effects and not (options.absorb or (options.formula and Formula.read(options.formula).absorbed)):
        raise UsageError("--effects needs --absorb, or absorbed effects in the formula: y ~ x | a.")
    outcome = _fit(inputs, options, output)
    result = outcome.result
    notes = list(result.notes)
    if output.save is not None and outcome.model is not None:
        from linfit.results import model_file

        model_file.save(model_file.SavedModel(outcome.model, to_record(result)), output.save)
    elif output.save is not None:
        notes.append(warning("no model was saved, because the fit diverged."))
    if output.effects is not None and outcome.model is not None:
        write(output.effects, tidy.as_csv(tidy.effects(outcome.model)))
    elif output.effects is not None:
        notes.append(warning("no effects were written, because the fit diverged."))
    if output.trace is not None:
        from linfit.report import race_csv

        write(
            output.trace, tidy.as_csv(race_csv.trace(outcome.traces, "group" if isinstance(result, FitSet) else None))
        )
    chart = None
    if output.draws:
        from linfit.report.plots.fit_panels import chart_of

        chart, remarks = chart_of(result, outcome.scenes, output.panels)
        notes += remarks
    document = partial(report, result, certified=output.digits is None, paper=output.format in ("markdown", "latex"))
    write_report(output, "A linear model", document, chart, notes)
    if output.format == "csv" and (hidden := _not_in_csv(options)):
        notes.append(warning(f"CSV holds only the terms. For {listed(hidden)}, use another --format."))
    taken = "-" in (output.save, output.trace, output.residuals, output.effects, output.report)
    deliver(output, taken, notes, chart, lambda: emit(output, result, tidy.terms, document))
    if outcome.unread:
        return 1
    return 0 if result.converged else NOT_CONVERGED


def _fit(inputs: list[str], options: FitOptions, output: FitOutput) -> Outcome:
    pictures = Pictures(effects="effects" in output.panels) if output.draws else None
    sink = None
    if output.residuals:
        from linfit.report.rows import write_residuals

        sink = partial(write_residuals, output.residuals)
    with progress_bar(not output.quiet and output.residuals != "-") as progress:
        if output.each:
            return fit_each(inputs, options, progress, pictures)
        return fit(inputs, options, progress, pictures, sink, traced=output.trace is not None)


def _not_in_csv(options: FitOptions) -> list[str]:
    return options.given(
        "anova",
        "diagnostics",
        "show_steps",
        "test",
        "means",
        "holdout",
        *(() if options.tuned else ("folds", "fold_column")),
    )
