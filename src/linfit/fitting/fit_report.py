"""The report of one fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from linfit.errors import counted, listed, quoted
from linfit.estimation.tuning import CrossValidation, PathPoint
from linfit.fitting.estimates_report import Digits, estimates
from linfit.fitting.result import FitResult, SolverResult
from linfit.inference.runs import Iterations
from linfit.report.convergence import curvature, rate
from linfit.report.document import ABSENT, Blocks, Document, Facts, Figures, Paragraph, Table
from linfit.solvers._solution import Point

if TYPE_CHECKING:
    from linfit.inference.diagnostics import Diagnostics


_ERRORS = {"nid": "sandwich (nid)", "huber": "Huber's"}
_CHECKS = {
    "vif": "VIF",
    "durbin_watson": "Durbin-Watson",
    "breusch_pagan": "Breusch-Pagan",
    "jarque_bera": "Jarque-Bera",
    "dispersion": "Dispersion",
    "loo_rmse": "Leave-one-out RMSE",
    "influential": "Cook's distance",
}


def report(result: FitResult, figure: Figures, certified: bool = True, paper: bool = False) -> Document:
    """Unless `certified`, estimates keep digits that a solver has not earned. A `paper` omits routine remarks."""
    run = result.solver.run
    counts = "" if result.rows.observations is None else f"{counted(result.rows.observations, 'observation')} in "
    document: Document = [Paragraph(f"{headline(result)}, {counts}{counted(result.rows.used, 'row')}", "bold cyan")]
    if result.model.where:
        conditions = listed(result.model.where)
        document.append(Paragraph(f"Where {conditions}, which leaves out {counted(result.rows.filtered or 0, 'row')}."))
    if not run.converged:
        text = f"NOT CONVERGED ({run.status}): these figures are the last iterate's, not the solution."
        document.append(Paragraph(text, "bold red"))
    digits = Digits(figure, certified)
    document += estimates(result, digits)
    if result.dropped:
        document.append(Paragraph(f"Dropped as dependent or constant: {listed(map(quoted, result.dropped))}."))
    if result.absorbed:
        factors = listed(f"{name} ({counted(levels, 'level')})" for name, levels in result.absorbed.items())
        document.append(Paragraph(f"Absorbed: {factors}."))
    document.append(_statistics(result, figure))
    document += [*objective(result, figure), *checks(result, figure), *answers(result, digits)]
    studied = result.steps is not None or (run.iterative is not None and result.solver.chosen)
    return document if paper and not studied else document + _convergence(result, figure)


def answers(result: FitResult, digits: Digits) -> Blocks:
    if result.anova or result.tests or result.means or result.margins or result.holdout:
        from linfit.fitting import questions_report

        yield from questions_report.answers(result, digits)


def shown_working(result: FitResult, figure: Figures) -> Document:
    if result.steps is None:
        return []
    from linfit.fitting.working import working

    return working(result, figure)


def headline(result: FitResult) -> str:
    penalty = result.penalty
    kind = result.loss.title
    if result.bayes:
        kind = "Bayesian"
    elif result.first_stage is not None:
        kind = "Two-stage least squares"
    elif penalty and (penalty.ridge or penalty.lasso):
        shrunk = "Ridge" if not penalty.lasso else "Elastic net" if penalty.ridge else "Lasso"
        kind = f"{kind} ({shrunk.lower()})" if result.loss.rowwise else shrunk
    event = f" = {result.model.event}" if result.model.event else ""
    weights = f", weighted by {result.model.weights}" if result.model.weights else ""
    return f"{kind} fit of {result.target}{event} by {result.solver.name}{weights}"


def r_squared_label(result: FitResult) -> str:
    return "R²" if result.model.intercept or result.absorbed else "R² (uncentred)"


def errors_label(result: FitResult) -> str | None:
    """The kind of standard errors, unless they are the usual ones."""
    kind = result.model.std_errors
    if kind is None or kind in ("classical", "posterior"):
        return None
    if result.cluster_columns:
        return "clustered by " + listed(f"{name} ({count:,})" for name, count in result.cluster_columns.items())
    if result.model.lags is not None:
        name = "Driscoll-Kraay" if result.model.times_repeat else "Newey-West"
        within = f" in {result.model.unit}" if result.model.unit else ""
        return f"{name}{within}, {counted(result.model.lags, 'lag')}"
    return f"clustered, {result.clusters:,}" if result.clusters else _ERRORS.get(kind, kind)


def _statistics(result: FitResult, figure: Figures) -> Facts:
    statistics = result.statistics
    errors = errors_label(result)
    likelihood = statistics.deviance is not None
    noise = f" ({result.loss.likelihood_name})" if result.loss.likelihood_name else ""
    wald = " (Wald)" if errors or result.first_stage is not None or (likelihood and result.absorbed) else ""

    def test(statistic: float | None, p_value: float | None) -> str:
        return ABSENT if figure(statistic) == ABSENT else f"{figure(statistic)} (p {figure.p(p_value)})"

    return figure.facts(
        None,
        ("Summed loss", statistics.loss if result.loss.rowwise and not likelihood else None),
        ("Scale (MAD)", statistics.scale),
        ("Deviance", statistics.deviance),
        ("Null deviance", statistics.null_deviance),
        ("SSE", None if likelihood else statistics.sse),
        (f"Log-likelihood{noise}", statistics.log_likelihood),
        ("Sigma (at weight 1)" if result.model.weights else "Sigma", statistics.sigma),
        ("Sigma (MLE)", statistics.sigma_mle),
        ("Residual df", statistics.df_residual),
        ("Std. errors", errors),
        ("Dispersion", statistics.dispersion),
        ("Theta", statistics.theta),
        (r_squared_label(result), statistics.r_squared),
        ("Adjusted R²", statistics.adj_r_squared),
        ("Within R²", statistics.within_r_squared),
        ("AIC", statistics.aic),
        ("BIC", statistics.bic),
        (f"F{wald}", test(statistics.f_statistic, statistics.f_p_value)),
        (f"Chi-squared{wald}", test(statistics.chi_squared, statistics.chi_squared_p_value)),
    )


def objective(result: FitResult, figure: Figures) -> Blocks:
    if penalty := result.penalty:
        yield figure.facts(
            f"Penalty, on {'standardised' if penalty.standardize else 'raw'} slopes",
            ("Ridge", penalty.ridge or None),
            ("Lasso", penalty.lasso or None),
            ("Objective", penalty.objective),
            ("Non-zero slopes", penalty.nonzero),
            ("L1 norm", penalty.l1_norm),
            ("L2 norm", penalty.l2_norm),
            ("Effective df", penalty.effective_df),
        )
        if penalty.glmnet:
            yield figure.facts(None, ("scikit-learn", penalty.scikit_learn), ("glmnet", penalty.glmnet))
    if prior := result.bayes:
        chosen = dict.fromkeys(prior.by_evidence, " (median)")
        yield figure.facts(
            f"Prior, on {'standardised' if prior.standardize else 'raw'} slopes",
            (f"Prior sd τ{chosen.get('prior_sd', '')}", prior.prior_sd),
            (f"Noise sd σ{chosen.get('noise_sd', '')}", prior.noise_sd),
            ("Log evidence", prior.log_evidence),
            ("Median --ridge σ²/τ²" if chosen else "Same MAP as --ridge σ²/τ²", prior.ridge),
            ("Effective df", prior.effective_df),
        )
    if result.cross_validation:
        yield _validation(result.cross_validation, figure)
    if result.constraints:
        rows = [[each.text, "yes" if each.active else "no", figure(each.multiplier)] for each in result.constraints]
        yield Table("Constraints", ["Constraint", "Binds", "Multiplier"], rows, labels=2)


def checks(result: FitResult, figure: Figures) -> Blocks:
    if result.first_stage:
        rows = [
            [f"First stage of {name}, F", figure(each.f), figure(each.df), figure.p(each.p_value)]
            for name, each in result.first_stage.items()
        ]
        for name, test in (("Sargan's test", result.sargan), ("Hansen's J", result.hansen)):
            if test:
                rows.append([name, figure(test.statistic), figure(test.df), figure.p(test.p_value)])
        yield Table("Instruments", ["Check", "Value", "Df", "p"], rows)
    if result.diagnostics:
        yield from _diagnostics(result.diagnostics, figure)


def _diagnostics(found: Diagnostics, figure: Figures) -> Blocks:
    tests = {"breusch_pagan": found.breusch_pagan, "jarque_bera": found.jarque_bera, "dispersion": found.dispersion}
    values = {
        _CHECKS["durbin_watson"]: (found.durbin_watson, None),
        **{_CHECKS[check]: (test.statistic, test.p_value) for check, test in tests.items() if test},
        _CHECKS["loo_rmse"]: (found.loo_rmse, None),
        "Least deviance residual": (found.deviance_residuals and found.deviance_residuals.least, None),
        "Greatest deviance residual": (found.deviance_residuals and found.deviance_residuals.greatest, None),
        "Largest leverage": (found.largest_leverage, None),
    }
    rows = [[name, figure(value), figure.p(p_value)] for name, (value, p_value) in values.items() if value is not None]
    yield Table("Diagnostics", ["Check", "Value", "p"], rows)
    if found.vif:
        yield Table(None, ["Term", "VIF"], [[name, figure(value)] for name, value in found.vif.items()])
    several = len({row.file for row in found.influential}) > 1
    rows = [
        [
            f"{row.file} line {row.line}" if several else f"line {row.line}",
            *map(
                figure, (row.deviance_residual if found.dispersion else row.residual, row.leverage, row.cooks_distance)
            ),
        ]
        for row in found.influential
    ]
    residual = "Deviance residual" if found.dispersion else "Residual"
    yield Table(None, ["Most influential", residual, "Leverage", "Cook's distance"], rows)
    yield from (Paragraph(f"{_CHECKS[check]}: {words}.", "yellow") for check, words in found.findings.items())


def _validation(found: CrossValidation, figure: Figures) -> Table | Facts:
    title = f"Cross-validation, {found.folds} folds"

    def errors(point: CrossValidation | PathPoint) -> dict[str, float]:
        return {"RMSE": point.rmse, "MSE": point.mse} if point.deviance is None else {"Mean deviance": point.deviance}

    if not (found.parameter and found.min and found.one_se):
        (name, first), *others = errors(found).items()
        held_out = f"Held-out {name if others else name.lower()}"
        return figure.facts(title, (held_out, first), *others, ("Its std. error", found.std_error))
    rows = [
        [
            f"{rule} (used)" if rule == found.rule else rule,
            *map(figure, (point.penalty, *errors(point).values(), point.std_error, point.nonzero)),
        ]
        for rule, point in (("min", found.min), ("1se", found.one_se))
    ]
    return Table(title, ["Rule", found.parameter.capitalize(), *errors(found), "Std. error", "Non-zero"], rows)


def _convergence(result: FitResult, figure: Figures) -> Document:
    """A default solver that converged is of no further interest, and gets at most a line."""
    solver = result.solver
    iterative = solver.run.iterative
    steps = shown_working(result, figure)
    if iterative is None:
        return curvature(result.curvature, figure, detailed=False) + steps
    if result.converged and not solver.chosen:
        ending = Paragraph(_ending(solver, iterative, figure), "dim")
        return [*curvature(result.curvature, figure, detailed=False), *steps, ending]
    summary = Paragraph(f"{_ending(solver, iterative, figure)} {_factor(solver, iterative)}".strip())
    return [
        *curvature(result.curvature, figure, detailed=True),
        *steps,
        _iterations(result, iterative, figure),
        summary,
    ]


def _iterations(result: FitResult, iterative: Iterations, figure: Figures) -> Table:
    deviance = result.statistics.deviance

    def misfit(point: Point) -> float:
        """The deviance differs from −2 times the log-likelihood by a constant."""
        return (
            point.sse if deviance is None else deviance + 2 * (result.statistics.log_likelihood - point.log_likelihood)
        )

    rows = [
        [
            *map(figure, (point.iteration, misfit(point), point.log_likelihood)),
            *map(figure.rough, (point.gap, point.gradient_norm, point.step_norm, point.learning_rate)),
        ]
        for point in iterative.convergence
    ]
    first = [_unit(iterative).capitalize(), "SSE" if deviance is None else "Deviance"]
    return Table("Convergence", [*first, "Log-likelihood", "Gap", "Gradient", "Step", "Learn. rate"], rows, labels=0)


def _ending(solver: SolverResult, iterative: Iterations, figure: Figures) -> str:
    run = solver.run
    count = counted(run.iterations, _unit(iterative))
    spent = iterative.eigenvalue_seconds
    eigenvalues = f" Finding the eigenvalues behind its step took {figure.rough(spent)} s." if spent else ""
    return f"{solver.name}: {run.status} after {count} in {figure.rough(run.seconds)} s.{eigenvalues}"


def _factor(solver: SolverResult, iterative: Iterations) -> str:
    if iterative.observed_rate is None or solver.run.iterations <= 2:
        return ""
    seen = f"In the later half, each multiplied the gap by {rate(iterative.observed_rate)} on average"
    if iterative.predicted_rate is None:
        return f"{seen}."
    theory = "theory's worst case is" if solver.decline and solver.decline.rate_is_bound else "theory predicts"
    return f"{seen}; {theory} {rate(iterative.predicted_rate)}."


def _unit(iterative: Iterations) -> str:
    return "epoch" if iterative.stochastic else "iteration"
