"""Gather a solved group's statistics into its result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linfit.design.design import Design
from linfit.errors import counted
from linfit.estimation.group_fit import GroupFit
from linfit.inference import (
    advice,
    anova,
    coefficients,
    collinearity,
    curvature,
    goodness,
    restriction,
    shrinkage,
    working,
)
from linfit.inference.accuracy import Accuracy
from linfit.inference.coefficients import Coefficient
from linfit.inference.covariance import Uncertainty
from linfit.inference.diagnostics import Diagnostics
from linfit.inference.instruments import InstrumentChecks
from linfit.inference.questions import Answers
from linfit.inference.sandwiches import kind_of_errors
from linfit.notes import Note, note, warning
from linfit.options.fitting import FitOptions
from linfit.options.flag import as_list
from linfit.results.fit import FitResult, ModelDescription, Ratio, SolverResult
from linfit.results.run import Decline, RunSummary
from linfit.solvers._driver import Status


@dataclass(frozen=True)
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
    answers = findings.answers or Answers()
    estimates = coefficients.reported(fit, covariance)
    table = coefficients.table(fit, estimates, options.level)
    slopes = estimates.rows(slice(1, None))
    wald = kind_of_errors(fit, options) is not None or bool(design.instruments)
    statistics = goodness.statistics(fit, slopes.values, covariance, wald)
    effects, anova_notes = anova.type_two(fit, slopes) if options.anova and covariance else (None, [])
    stages = findings.instruments
    w = fit.solution.w
    posterior = fit.tuning.posterior
    penalty = shrinkage.describe(fit.problem, w) if terms.shrunk and posterior is None else None
    if penalty and fit.absorption:
        penalty = replace(
            penalty, effective_df=penalty.effective_df + fit.estimate.absorbed, scikit_learn=None, glmnet=None
        )
    notes = [
        *_absorption_notes(fit),
        *terms.notes(),
        *(stages.notes if stages else ()),
        *fit.tuning.notes,
        *advice.run_notes(fit.problem, terms.labels, fit.choice, fit.solution),
        *collinearity.notes(fit),
        *uncertainty.notes,
        *_lag_notes(fit, uncertainty),
        *coefficients.notes(fit, table, covariance),
        *goodness.notes(fit, statistics, covariance),
        *anova_notes,
        *answers.notes,
        *_unmet(findings, options),
    ]
    return FitResult(
        target=design.response.name,
        rows=terms.data.rows,
        dropped=terms.dropped,
        notes=list(dict.fromkeys(notes)),
        model=description(design, uncertainty, options),
        coefficients=table,
        statistics=statistics,
        curvature=curvature.describe(terms, fit.scaled),
        solver=_solver(fit, options),
        penalty=penalty,
        constraints=restriction.describe(fit.problem, w, fit.converged) if fit.group.constraints else None,
        anova=effects,
        bayes=shrinkage.describe_prior(fit.problem, w, posterior, options) if posterior else None,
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
        tests=answers.tests,
        means=answers.means,
        holdout=findings.holdout,
        steps=None if options.show_steps is None else working.shown_steps(fit, options.show_steps),
        matrices=None if options.show_steps is None else working.matrices(fit),
    )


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
    if options.anova and not has_errors:
        yield warning("--anova needs a converged fit with standard errors.")
    if options.given("holdout") and findings.holdout is None:
        yield warning("no row of --holdout could be scored.")
