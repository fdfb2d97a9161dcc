"""Gather a solved group's statistics into its result."""

from linfit.estimation.group_fit import GroupFit
from linfit.inference import advice, anova, collinearity, curvature, goodness, restriction, shrinkage
from linfit.inference.coefficients import reported
from linfit.inference.covariance import Uncertainty
from linfit.inference.diagnostics import Diagnostics
from linfit.notes import note, warning
from linfit.options.fitting import FitOptions
from linfit.results.fit import FitResult, ModelDescription, SolverResult
from linfit.results.run import RunSummary


def fit_result(
    fit: GroupFit, uncertainty: Uncertainty, diagnostics: Diagnostics | None, options: FitOptions
) -> FitResult:
    terms = fit.terms
    design = terms.data.design
    covariance = uncertainty.covariance
    coefficients = reported(fit, covariance)
    slopes = coefficients.rows(slice(1, None))
    statistics = goodness.statistics(fit, slopes.values, covariance, wald=options.sandwich)
    w = fit.solution.w
    evidence = fit.tuning.evidence

    notes = [
        *terms.notes(),
        *fit.tuning.notes,
        *advice.run_notes(fit.problem, terms.labels, fit.choice, fit.solution),
        *collinearity.notes(fit),
        *uncertainty.notes,
        *goodness.notes(fit, statistics),
    ]
    if options.diagnostics and diagnostics is None:
        notes.append(warning("--diagnostics needs a converged fit that leaves residuals."))
    if covariance is None and options.given("level"):
        notes.append(note("--level had no effect: this fit has no intervals."))
    if covariance is None and options.anova:
        notes.append(warning("--anova needs a converged fit with standard errors."))

    return FitResult(
        target=design.response.name,
        rows=terms.data.rows,
        dropped=terms.dropped,
        notes=notes,
        model=ModelDescription(
            intercept=design.intercept,
            weights=design.weights.name if design.weights else None,
            loss=options.loss,
            quantile=options.quantile_level,
            std_errors=covariance.kind if covariance else None,
            level=options.level,
        ),
        coefficients=dict(
            zip(terms.labels, (coefficients if design.intercept else slopes).table(options.level), strict=True)
        ),
        statistics=statistics,
        curvature=curvature.describe(terms, fit.scaled),
        solver=SolverResult(
            fit.choice.name,
            RunSummary.of(fit.problem, fit.choice.solver, fit.solution),
            textbook=fit.problem.textbook,
            refined=fit.estimate.low is not None,
        ),
        penalty=shrinkage.describe(fit.problem, w) if terms.shrunk and evidence is None else None,
        constraints=restriction.describe(fit.problem, w, fit.converged) if fit.group.constraints else None,
        anova=anova.type_two(fit, slopes) if options.anova and covariance else None,
        bayes=shrinkage.describe_prior(fit.problem, w, evidence, options) if evidence else None,
        cross_validation=fit.tuning.validation,
        clusters=uncertainty.clusters,
        diagnostics=diagnostics,
    )
