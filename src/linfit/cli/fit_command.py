"""Run `fit`."""

from functools import partial

from linfit.cli.flags import FitOutput
from linfit.cli.messages import progress_bar
from linfit.cli.output import check_writable, deliver, emit, write, write_animation, write_report
from linfit.errors import UsageError, listed, warning
from linfit.estimation.solver_choice import files_of
from linfit.fitting import fit_csv
from linfit.fitting.groups_report import report
from linfit.fitting.result import FitSet
from linfit.fitting.steps import Outcome, fit, fit_each
from linfit.options.fit_options import FitOptions
from linfit.reading.streams import expand
from linfit.report import tidy

NOT_CONVERGED = 3


def run_fit(data: list[str], options: FitOptions, output: FitOutput) -> int:
    inputs = expand(data)
    written = {"--save": output.save, "--residuals": output.residuals, "--effects": output.effects}
    check_writable([*inputs, *files_of(options)], output, written)
    from linfit.design.formula import Formula

    if output.effects and not (options.absorb or (options.formula and Formula.read(options.formula).absorbed)):
        raise UsageError("--effects needs --absorb, or absorbed effects in the formula: y ~ x | a.")
    outcome = _fit(inputs, options, output)
    result = outcome.result
    notes = list(result.notes)
    if output.save is not None and outcome.model is not None:
        from linfit.model import model_file
        from linfit.report.record import to_record

        model_file.save(model_file.SavedModel(outcome.model, to_record(result)), output.save)
    elif output.save is not None:
        notes.append(warning("no model was saved, because the fit diverged."))
    if output.effects is not None and outcome.model is not None:
        write(output.effects, tidy.as_csv(fit_csv.effects(outcome.model)))
    elif output.effects is not None:
        notes.append(warning("no effects were written, because the fit diverged."))
    if output.trace is not None:
        from linfit.race import race_csv

        write(
            output.trace, tidy.as_csv(race_csv.trace(outcome.traces, "group" if isinstance(result, FitSet) else None))
        )
    chart = None
    if output.draws:
        from linfit.fitting.fit_panels import chart_of

        chart, remarks = chart_of(result, outcome.scenes, output.panels)
        notes += remarks
    if output.animate is not None:
        from linfit.fitting.fit_panels import stages_of

        notes += write_animation(output.animate, "A fit, step by step", stages_of(result, outcome.scenes))
    document = partial(report, result, certified=output.digits is None, paper=output.format in ("markdown", "latex"))
    write_report(output, "A linear model", document, chart, notes)
    if output.format == "csv" and (hidden := _not_in_csv(options)):
        notes.append(warning(f"CSV holds only the terms. For {listed(hidden)}, use another --format."))
    taken = "-" in (output.save, output.trace, output.residuals, output.effects, output.report)
    deliver(output, taken, notes, chart, lambda: emit(output, result, fit_csv.terms, document))
    if outcome.unread:
        return 1
    return 0 if result.converged else NOT_CONVERGED


def _fit(inputs: list[str], options: FitOptions, output: FitOutput) -> Outcome:
    panels = output.panels if output.draws else None
    if output.animate is not None:
        from linfit.fitting.scenes import ANIMATION

        panels = [*output.panels, ANIMATION]
    sink = None
    if output.residuals:
        from linfit.report.sheets import write_residuals

        sink = partial(write_residuals, output.residuals)
    with progress_bar(not output.quiet and output.residuals != "-") as progress:
        if output.each:
            return fit_each(inputs, options, progress, panels)
        return fit(
            inputs, options, progress, panels, sink, traced=output.trace is not None, kept=output.save is not None
        )


def _not_in_csv(options: FitOptions) -> list[str]:
    return options.given(
        "anova",
        "diagnostics",
        "show_steps",
        "test",
        "means",
        "margins",
        "holdout",
        *(() if options.tuned else ("folds", "fold_column")),
    )
