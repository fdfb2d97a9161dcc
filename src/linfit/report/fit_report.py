"""The report of one fit."""

from linfit.errors import counted, listed, quoted
from linfit.report import convergence, questions, sections
from linfit.report.document import ABSENT, Document, Facts, Figures, Paragraph
from linfit.report.estimates import Digits, estimates
from linfit.results.fit import FitResult

_ERRORS = {"nid": "sandwich (nid)", "huber": "Huber's"}


def report(result: FitResult, figure: Figures, certified: bool = True, paper: bool = False) -> Document:
    """Unless `certified`, estimates keep digits that a solver has not earned. A `paper` omits routine remarks."""
    run = result.solver.run
    document: Document = [Paragraph(f"{headline(result)}, {counted(result.rows.used, 'row')}", "bold cyan")]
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
    document += [
        *sections.objective(result, figure),
        *sections.checks(result, figure),
        *questions.answers(result, digits),
    ]
    studied = result.steps is not None or (run.iterative is not None and result.solver.chosen)
    return document if paper and not studied else document + convergence.of_fit(result, figure)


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
    wald = " (Wald)" if errors or result.first_stage is not None else ""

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
        (r_squared_label(result), statistics.r_squared),
        ("Adjusted R²", statistics.adj_r_squared),
        ("Within R²", statistics.within_r_squared),
        ("AIC", statistics.aic),
        ("BIC", statistics.bic),
        (f"F{wald}", test(statistics.f_statistic, statistics.f_p_value)),
        (f"Chi-squared{wald}", test(statistics.chi_squared, statistics.chi_squared_p_value)),
    )
