"""The `fit` workflow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from linfit.design.design import ONLY_GROUP, distinct
from linfit.design.selection import RowReader
from linfit.errors import DataError, Note, UsageError, note, without_secrets
from linfit.estimation import solver_choice
from linfit.estimation.refinement import refine
from linfit.estimation.solver_choice import SolverChoice, chosen, requested
from linfit.estimation.solving import GroupFit, solve
from linfit.fitting.loading import Loaded, for_each, loaded, needs_of, pose, roles_of
from linfit.fitting.result import Findings, FitResult, FitSet, Result, SkippedFit, fit_result
from linfit.inference.coefficients import estimable_terms, reported
from linfit.inference.predictor import FittedModel, Predictor
from linfit.inference.runs import History
from linfit.inference.standard_errors import uncertainties
from linfit.inference.wald import Uncertainty
from linfit.numerics.stacks import ByLabel
from linfit.objectives.build import loss_named
from linfit.options.fit_options import FitOptions
from linfit.options.flag import as_list
from linfit.reading.source import Progress
from linfit.solvers._driver import Status
from linfit.summary.dataset import Dataset

if TYPE_CHECKING:
    from linfit.fitting.scenes import Scene
    from linfit.inference.diagnostics import ResidualChunk
    from linfit.inference.questions import Answers


_MOST_SCENES = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    result: Result
    model: FittedModel | None  # None if nothing in it can be trusted to predict
    traces: dict[tuple[str, str], History] = field(default_factory=dict)  # by group and solver
    scenes: dict[str, Scene] = field(default_factory=dict)
    unread: bool = False  # whether some file was at fault
    reader: RowReader | None = None  # which can pass over the used rows again, unless they came from a pipe


def fit(
    inputs: list[Any],
    options: FitOptions,
    progress: Progress | None = None,
    panels: Sequence[str] | None = None,
    sink: Callable[[Iterator[ResidualChunk]], None] | None = None,
    traced: bool = False,
    kept: bool = False,
) -> Outcome:
    """With `panels`, it gathers what pictures are drawn from. `sink` takes the residuals.

    A model that is to be `kept` can be asked for its means later.
    """
    choice = _choose(options)
    notes = solver_choice.check_flags(options, [choice])
    roles = roles_of(options)
    in_file_order = options.se == "hac" and options.time is None
    roles = replace(
        roles,
        by_observation=roles.by_observation or in_file_order or options.diagnostics,
        by=options.by,
        clusters=as_list(options.cluster),
        time=options.time,
        unit=options.unit,
        holdout=[] if options.holdout_share else as_list(options.holdout),
    )
    revisited = options.sandwich or options.given("diagnostics", "margins", "holdout") or panels is not None or sink
    needs = needs_of(options, choice.needs_rows(options), bool(revisited))
    needs = replace(needs, held_share=options.holdout_share, grid="if cheap" if kept else "never")
    if options.given("means") or "effects" in (panels or ()):
        needs = replace(needs, grid="always")
    stack = None
    if options.by is not None and panels is None and not (sink or traced):
        from linfit.fitting.stacking import fit_in_stacks

        stack = partial(fit_in_stacks, options=options)
    with loaded(inputs, options, roles, needs, progress, options.anova, stack) as data:
        dataset = data.dataset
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
        errors = uncertainties(dataset, fits, options.se, options.lags)
        model = _model(data, fits, errors, options)
        findings, holdout_notes = _findings(dataset, fits, errors, model, options)
        notes += holdout_notes
        results = {label: fit_result(each, findings[label], options) for label, each in fits.items()}
        drawn = {}
        if panels is not None:
            from linfit.fitting.scenes import scenes

            drawn = scenes(dataset, dict(islice(fits.items(), _MOST_SCENES)), errors, options.level, panels)
            if len(drawn) < len(fits):
                notes.append(note(f"pictures show only the first {_MOST_SCENES} of {len(fits):,} groups."))
        if sink is not None:
            from linfit.inference.diagnostics import residuals

            sink(residuals(dataset, fits))
    traces = {(label, choice.name): History.of(each) for label, each in fits.items()}
    dataset.reader.release()
    return Outcome(_gather(data, results, failures, notes), model, traces, drawn, reader=dataset.reader)


def fit_each(
    inputs: list[str], options: FitOptions, progress: Progress | None, panels: Sequence[str] | None
) -> Outcome:
    """One fit for each file. A file at fault does not stop the others."""
    if options.by is not None:
        raise UsageError("--each does not go with --by. Run --by on one file at a time.")
    results: dict[str, FitResult | SkippedFit] = {}
    traces: dict[tuple[str, str], History] = {}
    drawn: dict[str, Scene] = {}
    errors = []
    for label, path in zip(distinct(map(without_secrets, inputs)), inputs, strict=True):
        try:
            outcome = fit([path], options, progress, panels if len(drawn) < _MOST_SCENES else None)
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
        [note(f"pictures show only the first {_MOST_SCENES} files.")]
        if panels is not None and len(inputs) > _MOST_SCENES
        else []
    )
    return Outcome(FitSet.of("file", results, notes), None, traces, drawn, unread=bool(errors))


def _findings(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    errors: Mapping[str, Uncertainty],
    model: FittedModel | None,
    options: FitOptions,
) -> tuple[dict[str, Findings], list[Note]]:
    """The further passes that the options ask for."""
    parts: dict[str, Mapping[str, Any]] = {"uncertainty": errors}
    notes: list[Note] = []
    if dataset.design.instruments:
        from linfit.inference.instrument_tests import check_instruments

        parts["instruments"] = check_instruments(dataset, fits, options.se, options.lags)
    if options.diagnostics:
        from linfit.inference.diagnostics import diagnose

        parts["diagnostics"] = diagnose(dataset, fits)
    if options.given("test", "means", "margins") and model is not None:
        parts["answers"] = _answers(dataset, fits, errors, model, options)
    if dataset.plan.holdout is not None and model is not None:
        from linfit.fitting.holdout import score_holdout

        parts["holdout"], notes = score_holdout(dataset, model)
    found = {label: {name: each[label] for name, each in parts.items() if label in each} for label in fits}
    return {label: Findings(**each) for label, each in found.items()}, notes


def _answers(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    errors: Mapping[str, Uncertainty],
    model: FittedModel,
    options: FitOptions,
) -> dict[str, Answers]:
    from linfit.inference.questions import Questions, answer
    from linfit.inference.subject import Subject

    subjects = {}
    for label, each in fits.items():
        if (covariance := errors[label].covariance) is not None:
            labelled = slice(1 - model.design.intercept, None)
            known = estimable_terms(each.terms)[labelled].tolist()
            subjects[label] = Subject(model, label, reported(each, covariance).rows(labelled), known)
    asked = Questions(options.test, options.means, options.margins, options.level)
    return answer(model.design, subjects, asked, dataset.reader)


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
    data: Loaded, fits: Mapping[str, GroupFit], errors: Mapping[str, Uncertainty], options: FitOptions
) -> FittedModel | None:
    if any(each.solution.status is Status.DIVERGED for each in fits.values()):
        return None
    dataset = data.dataset
    design = dataset.design.without_instruments()
    predictors = {
        label: Predictor.of(each, errors[label].covariance, design, dataset.grid(label)) for label, each in fits.items()
    }
    loss = loss_named(options.loss, options.quantile)
    every = ByLabel[Predictor, Any](dataset.labels, predictors, data.stacked, attrgetter("predictor"))
    return FittedModel(design, loss, every, options.level, all(each.converged for each in fits.values()))
