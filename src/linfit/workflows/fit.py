"""The `fit` workflow."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any

from linfit.design.design import ONLY_GROUP, distinct
from linfit.design.time_order import check_time_order
from linfit.errors import DataError, UsageError, without_secrets
from linfit.estimation import solver_choice
from linfit.estimation.group_fit import GroupFit, solve
from linfit.estimation.refinement import refine
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.solver_requests import chosen, requested
from linfit.inference.covariance import Uncertainty
from linfit.inference.diagnostics import diagnose
from linfit.inference.instruments import check_instruments
from linfit.inference.model_errors import model_uncertainty
from linfit.inference.questions import answer
from linfit.inference.residuals import ResidualChunk, residuals
from linfit.inference.sandwiches import with_sandwiches
from linfit.notes import Note, note
from linfit.numerics.stacks import ByLabel
from linfit.objectives.losses import loss_named
from linfit.options.fitting import FitOptions
from linfit.options.flag import as_list
from linfit.reading.source import Progress
from linfit.results.assembly import Findings, fit_result
from linfit.results.fit import FitResult, FitSet, Result, SkippedFit
from linfit.results.history import History
from linfit.results.holdout import score_holdout
from linfit.results.model import FittedModel, Predictor
from linfit.solvers._driver import Status
from linfit.workflows.loading import Loaded, for_each, loaded, needs_of, pose, roles_of
from linfit.workflows.plot_data import MOST_SCENES, Pictures, Scene, scenes
from linfit.workflows.stacking import fit_in_stacks

ResidualSink = Callable[[Iterator[ResidualChunk]], None]


@dataclass(frozen=True)
class Outcome:
    result: Result
    model: FittedModel | None  # None if nothing in it can be trusted to predict
    traces: dict[tuple[str, str], History] = field(default_factory=dict)  # by group and solver
    scenes: dict[str, Scene] = field(default_factory=dict)
    unread: bool = False  # whether some file was at fault


def fit(
    inputs: list[Any],
    options: FitOptions,
    progress: Progress | None = None,
    pictures: Pictures | None = None,
    sink: ResidualSink | None = None,
    traced: bool = False,
) -> Outcome:
    choice = _choose(options)
    notes = solver_choice.check_flags(options, [choice])
    roles = replace(
        roles_of(options),
        by=options.by,
        clusters=as_list(options.cluster),
        time=options.time,
        unit=options.unit,
        holdout=as_list(options.holdout),
    )
    revisited = options.sandwich or options.given("diagnostics", "means", "holdout") or pictures or sink
    needs = needs_of(options, choice.needs_rows(options), bool(revisited))
    stack = None if pictures or sink or traced else partial(fit_in_stacks, options=options)
    with loaded(inputs, options, roles, needs, progress, options.anova, stack) as data:
        dataset = data.dataset
        if options.se == "hac" and options.time is None:
            check_time_order(dataset.source, dataset.plan)
        problems = pose(data, options, [choice])
        notes += [*dataset.notes, *problems.notes]
        fits, failures = for_each(
            data,
            problems.posed,
            problems.failures,
            lambda each: solve(each, choice, options, dataset.source.progress, options.show_steps or 0),
        )
        fits, refinement_notes = refine(dataset, fits, len(data.stacked))
        notes += refinement_notes
        classical = {label: model_uncertainty(each) for label, each in fits.items()}
        uncertainties = with_sandwiches(dataset, fits, classical, options)
        stages = check_instruments(dataset, fits, options)
        diagnostics = diagnose(dataset, fits) if options.diagnostics else {}
        answers = answer(dataset, fits, uncertainties, options)
        model = _model(data, fits, uncertainties, options)
        held_out, holdout_notes = score_holdout(dataset, model)
        notes += holdout_notes
        results = {
            label: fit_result(
                each,
                Findings(
                    uncertainties[label],
                    stages.get(label),
                    diagnostics.get(label),
                    answers.get(label),
                    held_out.get(label),
                ),
                options,
            )
            for label, each in fits.items()
        }
        drawn = scenes(dataset, fits, uncertainties, options.level, pictures) if pictures else {}
        if len(drawn) < len(fits) and pictures:
            notes.append(note(f"--plot draws only the first {MOST_SCENES} of {len(fits):,} groups."))
        if sink is not None:
            sink(residuals(dataset, fits))
    traces = {(label, choice.name): History.of(each) for label, each in fits.items()}
    return Outcome(_gather(data, results, failures, notes), model, traces, drawn)


def fit_each(inputs: list[str], options: FitOptions, progress: Progress | None, pictures: Pictures | None) -> Outcome:
    """One fit for each file. A file at fault does not stop the others."""
    if options.by is not None:
        raise UsageError("--each does not go with --by. Run --by on one file at a time.")
    results: dict[str, FitResult | SkippedFit] = {}
    traces: dict[tuple[str, str], History] = {}
    drawn: dict[str, Scene] = {}
    errors = []
    for label, path in zip(distinct(map(without_secrets, inputs)), inputs, strict=True):
        try:
            outcome = fit([path], options, progress, pictures if len(drawn) < MOST_SCENES else None)
        except DataError as error:
            errors.append(error)
            results[label] = SkippedFit(options.target or "", None, str(error))
            continue
        assert isinstance(outcome.result, FitResult)
        results[label] = outcome.result
        traces |= {(label, solver): points for (_, solver), points in outcome.traces.items()}
        drawn |= dict.fromkeys([label], outcome.scenes[ONLY_GROUP]) if outcome.scenes else {}
    if len(errors) == len(inputs):
        raise errors[0]
    notes = (
        [note(f"--plot draws only the first {MOST_SCENES} files.")] if pictures and len(inputs) > MOST_SCENES else []
    )
    return Outcome(FitSet.of("file", results, notes), None, traces, drawn, unread=bool(errors))


def _choose(options: FitOptions) -> SolverChoice:
    needs = solver_choice.known_needs(options)
    asked = requested(options)
    if len(asked) > 1:
        raise UsageError("fit takes one --solver. To race several, use linfit compare.")
    choice = chosen(asked[0] if asked else solver_choice.default_for(needs), options)
    choice.check(needs)
    return choice


def _gather(
    data: Loaded, results: Mapping[str, FitResult], failures: Mapping[str, DataError], notes: list[Note]
) -> Result:
    dataset = data.dataset
    design = dataset.design
    if design.by is None:
        return replace(results[ONLY_GROUP], notes=notes + results[ONLY_GROUP].notes)
    groups = {
        label: results.get(label) or SkippedFit(design.response.name, dataset.rows(label), str(failures[label]))
        for label in dataset.labels
        if label not in data.stacked
    }
    return FitSet.of(design.by, ByLabel(dataset.labels, groups, data.stacked, attrgetter("result")), notes)


def _model(
    data: Loaded, fits: Mapping[str, GroupFit], uncertainties: Mapping[str, Uncertainty], options: FitOptions
) -> FittedModel | None:
    if any(each.solution.status is Status.DIVERGED for each in fits.values()):
        return None
    dataset = data.dataset
    design = dataset.design.without_instruments()
    predictors = {label: Predictor.of(each, uncertainties[label].covariance, design) for label, each in fits.items()}
    loss = loss_named(options.loss, options.quantile)
    every = ByLabel[Predictor, Any](dataset.labels, predictors, data.stacked, attrgetter("predictor"))
    return FittedModel(design, loss, every, options.level, all(each.converged for each in fits.values()))
