"""The result of `fit`, from which every report and file is written, and how it is gathered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from linfit.design.design import Design
from linfit.errors import Note, counted, listed, note, quoted, warning
from linfit.estimation.solving import GroupFit
from linfit.estimation.tuning import CrossValidation
from linfit.inference import coefficients, curvature, goodness
from linfit.inference.coefficients import Coefficient
from linfit.inference.curvature import Curvature
from linfit.inference.goodness import Statistics
from linfit.inference.runs import Decline, RunSummary
from linfit.inference.standard_errors import kind_of_errors
from linfit.inference.wald import Uncertainty
from linfit.numerics.stacks import ByLabel
from linfit.objectives.build import loss_named
from linfit.objectives.losses import Loss
from linfit.options.fit_options import FitOptions
from linfit.options.flag import as_list
from linfit.solvers._driver import Status
from linfit.summary.extents import RowCounts

if TYPE_CHECKING:
    from linfit.fitting.working import Matrices, ShownStep
    from linfit.inference.accuracy import Accuracy
    from linfit.inference.anova import EffectTest
    from linfit.inference.diagnostics import Diagnostics
    from linfit.inference.instrument_tests import FirstStage, InstrumentChecks, Overidentification
    from linfit.inference.margins import Margin
    from linfit.inference.means import MarginalMeans
    from linfit.inference.questions import Answers, Hypothesis
    from linfit.inference.shrinkage import ConstraintEffect, Prior, Shrinkage


_MOST_GROUP_NOTES = 20


@dataclass(frozen=True)
class ModelDescription:
    intercept: bool
    weights: str | None
    loss: str
    quantile: float | None
    std_errors: str | None
    level: float
    event: str | None = None  # the level of a target of two classes that counts as 1
    offset: str | None = None
    lags: int | None = None
    time: str | None = None
    unit: str | None = None
    times_repeat: bool | None = None  # so that the errors are Driscoll and Kraay's
    where: list[str] | None = None
    holdout: list[str] | None = None
    frequency: str | None = None
    let: list[str] | None = None


@dataclass(frozen=True)
class Ratio:
    """exp(coefficient): the factor on the odds or on the rate."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class SolverResult:
    name: str
    run: RunSummary = field(metadata={"inline": True})
    textbook: bool
    refined: bool
    decline: Decline | None = field(default=None, metadata={"inline": True})
    chosen: bool = True  # by the user, and not as the default


@dataclass(frozen=True)
class FitResult:
    """One fit. A section that does not apply to it is None."""

    target: str
    rows: RowCounts
    dropped: list[str]
    notes: list[Note]
    model: ModelDescription
    coefficients: dict[str, Coefficient]
    statistics: Statistics
    curvature: Curvature
    solver: SolverResult
    penalty: Shrinkage | None = None
    constraints: list[ConstraintEffect] | None = None
    anova: dict[str, EffectTest] | None = None
    bayes: Prior | None = None
    cross_validation: CrossValidation | None = None
    clusters: int | None = None
    diagnostics: Diagnostics | None = None
    cluster_columns: dict[str, int] | None = None  # the clusters of each; `clusters` is the least
    ratios: dict[str, Ratio] | None = None
    absorbed: dict[str, int] | None = None  # the levels of each factor
    first_stage: dict[str, FirstStage] | None = None
    sargan: Overidentification | None = None
    hansen: Overidentification | None = None
    tests: list[Hypothesis] | None = None
    means: dict[str, MarginalMeans] | None = None
    margins: dict[str, Margin] | None = None
    holdout: Accuracy | None = None
    steps: list[ShownStep] | None = None
    matrices: Matrices | None = None

    @property
    def loss(self) -> Loss:
        return loss_named(self.model.loss, self.model.quantile).with_shape(self.statistics.theta)

    @property
    def converged(self) -> bool:
        return self.solver.run.converged

    @property
    def status(self) -> Status:
        return self.solver.run.status


@dataclass(frozen=True)
class SkippedFit:
    """A group or a file that could not be fitted. A file at fault has no counts."""

    target: str
    rows: RowCounts | None
    reason: str
    status = Status.SKIPPED

    @property
    def notes(self) -> list[Note]:
        return [warning(self.reason)]

    def as_record(self) -> dict[str, Any]:
        """With the main keys of a self."""
        solver = {
            "name": None,
            "status": Status.SKIPPED.value,
            "reason": self.reason,
            "iterations": 0,
            "seconds": 0.0,
            "gap": None,
        }
        return {
            "target": self.target,
            "rows": self.rows or {},
            "dropped": [],
            "notes": [self.reason],
            "coefficients": {},
            "statistics": {},
            "curvature": {},
            "solver": solver,
        }


@dataclass(frozen=True)
class FitSet:
    """One fit for each value of a column, or for each file."""

    by: str
    notes: list[Note]
    groups: ByLabel[FitResult | SkippedFit, Any]

    @classmethod
    def of(cls, by: str, groups: Mapping[str, FitResult | SkippedFit], notes: list[Note]) -> FitSet:
        """Its notes repeat the groups' own, warnings first, up to a limit."""
        groups = groups if isinstance(groups, ByLabel) else ByLabel.of(groups)
        named = [each.about(f"{by} {quoted(label)}") for label, group in groups.singles.items() for each in group.notes]
        named.sort(key=lambda each: not each.is_warning)
        notes = notes + named[:_MOST_GROUP_NOTES]
        if more := named[_MOST_GROUP_NOTES:]:
            text = f"{len(more):,} more notes on single groups are in the output of --format json."
            notes.append(Note(more[0].severity, text))
        return cls(by, notes, groups)

    def terms(self) -> Iterator[tuple[list[str], Mapping[str, Coefficient], Status]]:
        """The coefficients and the solver's status of each group, or of each stack of them."""
        coefficients = self.groups.mapped(
            lambda group: group.coefficients if isinstance(group, FitResult) else {}, lambda stack: stack.coefficients
        )
        for labels, rows in coefficients.runs():
            single = self.groups.singles.get(labels[0])
            yield labels, rows, single.status if single else Status.CONVERGED

    @cached_property
    def fitted(self) -> dict[str, FitResult]:
        return {label: group for label, group in self.groups.items() if isinstance(group, FitResult)}

    @property
    def converged(self) -> bool:
        return all(group.converged for group in self.groups.singles.values() if isinstance(group, FitResult))


Result: TypeAlias = FitResult | FitSet


@dataclass(frozen=True, eq=False)
class Findings:
    """What the passes after the solver found for one group."""

    uncertainty: Uncertainty
    instruments: InstrumentChecks | None = None
    diagnostics: Diagnostics | None = None
    answers: Answers | None = None
    holdout: Accuracy | None = None


def fit_result(fit: GroupFit, findings: Findings, options: FitOptions) -> FitResult:
    terms = fit.terms
    design = terms.data.design
    uncertainty = findings.uncertainty
    covariance = uncertainty.covariance
    answers = findings.answers
    estimates = coefficients.reported(fit, covariance)
    table = coefficients.table(fit, estimates, options.level)
    slopes = estimates.rows(slice(1, None))
    wald = kind_of_errors(fit, options.se) is not None or bool(
        design.instruments or (fit.absorption and options.likelihood)
    )
    statistics = goodness.statistics(fit, slopes.values, covariance, wald)
    effects = None
    anova_notes: list[Note] = []
    if options.anova and covariance:
        from linfit.inference import anova

        effects, anova_notes = anova.type_two(fit, slopes)
    stages = findings.instruments
    notes = [
        *_absorption_notes(fit),
        *terms.notes(),
        *(stages.notes if stages else ()),
        *fit.tuning.notes,
        *_run_notes(fit),
        *coefficients.collinearity_notes(fit),
        *uncertainty.notes,
        *_lag_notes(fit, uncertainty),
        *coefficients.notes(fit, table, covariance),
        *goodness.notes(fit, statistics, covariance),
        *anova_notes,
        *(answers.notes if answers else ()),
        *_unmet(findings, options),
    ]
    result = FitResult(
        target=design.response.name,
        rows=terms.data.rows,
        dropped=terms.dropped,
        notes=list(dict.fromkeys(notes)),
        model=description(design, uncertainty, options),
        coefficients=table,
        statistics=statistics,
        curvature=curvature.describe(terms, fit.scaled),
        solver=_solver(fit, options),
        anova=effects,
        cross_validation=fit.tuning.validation,
        clusters=min(uncertainty.clusters.values()) if uncertainty.clusters else None,
        diagnostics=findings.diagnostics,
        cluster_columns=uncertainty.clusters,
        ratios=_ratios(table) if fit.group.loss.ratio_name else None,
        absorbed=dict(zip(map(":".join, design.absorbed), fit.absorption.effects.sizes, strict=True))
        if fit.absorption
        else None,
        first_stage=stages.first_stage if stages else None,
        sargan=stages.sargan if stages else None,
        hansen=stages.hansen if stages else None,
        tests=answers.tests if answers else None,
        means=answers.means if answers else None,
        margins=answers.margins if answers else None,
        holdout=findings.holdout,
    )
    if terms.shrunk or fit.group.constraints:
        result = _with_restrictions(result, fit, options)
    if options.show_steps is not None:
        from linfit.fitting import working

        result = replace(result, steps=working.shown_steps(fit, options.show_steps), matrices=working.matrices(fit))
    return result


def _with_restrictions(result: FitResult, fit: GroupFit, options: FitOptions) -> FitResult:
    w = fit.solution.w
    if (posterior := fit.tuning.posterior) is not None:
        from linfit.inference import shrinkage

        unknown = [name for name in ("prior_sd", "noise_sd") if getattr(options, name) is None]
        return replace(result, bayes=shrinkage.describe_prior(fit.problem, w, posterior, unknown))
    from linfit.inference import shrinkage

    penalty = shrinkage.describe(fit.problem, w) if fit.terms.shrunk else None
    if penalty and (fit.absorption or fit.terms.data.design.subtracts_offset):
        effective_df = penalty.effective_df + fit.estimate.absorbed
        penalty = replace(penalty, effective_df=effective_df, scikit_learn=None, glmnet=None)
    constraints = shrinkage.describe_constraints(fit.problem, w, fit.converged) if fit.group.constraints else None
    return replace(result, penalty=penalty, constraints=constraints)


def _run_notes(fit: GroupFit) -> Iterator[Note]:
    if not (fit.choice.solver.direct and fit.solution.converged):
        from linfit.inference import advice

        yield from advice.run_notes(fit.problem, fit.terms.labels, fit.choice, fit.solution)


def description(design: Design, uncertainty: Uncertainty, options: FitOptions) -> ModelDescription:
    return ModelDescription(
        intercept=design.intercept,
        weights=design.weights.name if design.weights else None,
        loss=options.loss,
        quantile=options.quantile_level,
        std_errors=uncertainty.covariance.kind if uncertainty.covariance else None,
        level=options.level,
        event=design.classes[1] if design.classes else None,
        offset=design.offset.name if design.offset else None,
        lags=uncertainty.lags,
        time=design.time.name if design.time else None,
        unit=design.unit,
        times_repeat=uncertainty.times_repeat or None,
        where=as_list(options.where) or None,
        holdout=as_list(options.holdout) or None,
        frequency=design.frequency.name if design.frequency else None,
        let=as_list(options.let) or None,
    )


def _solver(fit: GroupFit, options: FitOptions) -> SolverResult:
    run = RunSummary.of(fit.problem, fit.choice.solver, fit.solution)
    if run.converged and not fit.converged:
        run = replace(run, status=Status.STALLED, reason="the absorbed effects did not converge")
    return SolverResult(
        fit.choice.name,
        run,
        textbook=fit.problem.textbook,
        refined=fit.estimate.low is not None,
        decline=Decline.of(fit.choice.solver, fit.solution),
        chosen=bool(options.given("solver")),
    )


def _ratios(table: Mapping[str, Coefficient]) -> dict[str, Ratio]:
    return {name: Ratio(*np.exp([row.estimate, row.lower, row.upper]).tolist()) for name, row in table.items()}


def _absorption_notes(fit: GroupFit) -> Iterator[Note]:
    if fit.absorption is None:
        return
    effects = fit.absorption.effects
    if separated := fit.terms.data.rows.separated:
        yield note(
            f"left out {counted(separated, 'separated row')}: counts of 0 that the effects and terms can fit only by "
            "growing without bound, so they say nothing of the slopes."
        )
    if effects.singletons:
        yield note(
            f"dropped {counted(effects.singletons, 'singleton')}: rows that their own absorbed effect fits exactly."
        )
    if not effects.converged:
        yield warning(
            f"the absorbed effects did not converge in {counted(effects.iterations, 'iteration')}, so the slopes are "
            "not the solution. Absorb fewer factors, or check the weights for extreme values."
        )


def _lag_notes(fit: GroupFit, uncertainty: Uncertainty) -> Iterator[Note]:
    if fit.absorption and uncertainty.lags and fit.terms.data.design.time is None:
        yield note(
            "--se hac takes the rows as one series, so its lags run from one unit of a panel into the next. "
            "--time and --unit keep the units apart."
        )


def _unmet(findings: Findings, options: FitOptions) -> Iterator[Note]:
    """What the options asked for and this fit cannot give."""
    has_errors = findings.uncertainty.covariance is not None
    if options.diagnostics and findings.diagnostics is None:
        yield warning("--diagnostics needs a converged fit that leaves residuals.")
    if options.given("level") and not has_errors:
        yield note("--level had no effect: this fit has no intervals.")
    if (flags := options.given("anova", "test", "means", "margins")) and not (
        has_errors and (findings.answers or options.anova)
    ):
        yield warning(f"{listed(flags)} needs a converged fit with standard errors.")
    if options.given("holdout") and findings.holdout is None:
        yield warning("no row of --holdout could be scored.")
