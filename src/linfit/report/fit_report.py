"""The report of one fit."""

import math
from collections.abc import Callable

from linfit.design.design import INTERCEPT
from linfit.errors import counted, listed, quoted
from linfit.report import convergence, sections
from linfit.report.document import ABSENT, Document, Facts, Figures, Paragraph, Table
from linfit.results.fit import FitResult

_SHORT_EQUATION = 78
_FEW_ZEROS = 20
_ERRORS = {"nid": "sandwich (nid)", "huber": "Huber's", "cluster": "clustered"}


def report(result: FitResult, figure: Figures) -> Document:
    run = result.solver.run
    document: Document = [Paragraph(f"{headline(result)}, {counted(result.rows.used, 'row')}", "bold cyan")]
    if not run.converged:
        text = f"NOT CONVERGED ({run.status}): these figures are the last iterate's, not the solution."
        document.append(Paragraph(text, "bold red"))
    if len(equation := _equation(result, figure)) <= _SHORT_EQUATION:
        document.append(Paragraph(equation, "bold"))
    zeros = {name for name, row in result.coefficients.items() if row.estimate == 0 and result.penalty}
    hidden = zeros if len(zeros) > _FEW_ZEROS else set()
    document.append(_coefficients(result, figure, hidden))
    if hidden:
        document.append(Paragraph(f"The other {len(hidden):,} slopes are exactly 0. --format csv lists them."))
    if result.dropped:
        document.append(Paragraph(f"Dropped as dependent or constant: {listed(map(quoted, result.dropped))}."))
    document += [_statistics(result, figure), *sections.objective(result, figure), *sections.checks(result, figure)]
    return document + convergence.of_fit(result, figure)


def headline(result: FitResult) -> str:
    penalty = result.penalty
    kind = result.loss.title
    if result.bayes:
        kind = "Bayesian"
    elif penalty and (penalty.ridge or penalty.lasso):
        kind = "Ridge" if not penalty.lasso else "Elastic net" if penalty.ridge else "Lasso"
    weights = f", weighted by {result.model.weights}" if result.model.weights else ""
    return f"{kind} fit of {result.target} by {result.solver.name}{weights}"


def r_squared_label(result: FitResult) -> str:
    return "R²" if result.model.intercept else "R² (uncentred)"


def _equation(result: FitResult, figure: Figures) -> str:
    text = ""
    for name, row in result.coefficients.items():
        constant = name == INTERCEPT and result.model.intercept
        if not (row.estimate or constant):
            continue
        if text:
            text += " - " if row.estimate < 0 else " + "
        elif row.estimate < 0:
            text = "-"
        text += figure(abs(row.estimate)) + ("" if constant else f" {name}")
    return f"{result.target} = {text or 0}"


def _coefficients(result: FitResult, figure: Figures, hidden: set[str]) -> Table:
    tail = 50 * (1 - result.model.level)
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "estimate": ("Mean" if result.bayes else "Estimate", figure),
        "std_error": ("Sd" if result.bayes else "Std. error", figure),
        "t": ("t", figure.rough),
        "p_value": ("p", figure.p),
        "lower": (f"{tail:.6g}%", figure),
        "upper": (f"{100 - tail:.6g}%", figure),
    }
    table = {name: row for name, row in result.coefficients.items() if name not in hidden}
    shown = {
        key: column
        for key, column in columns.items()
        if key == "estimate" or any(not math.isnan(getattr(row, key)) for row in table.values())
    }
    rows = [[name, *(form(getattr(row, key)) for key, (_, form) in shown.items())] for name, row in table.items()]
    return Table(None, ["Term", *(title for title, _ in shown.values())], rows)


def _statistics(result: FitResult, figure: Figures) -> Facts:
    statistics = result.statistics
    kind = result.model.std_errors
    errors = None
    if kind not in ("classical", "posterior", None):
        errors = _ERRORS.get(kind or "", kind or "") + (f", {result.clusters:,}" if result.clusters else "")
    test = figure(statistics.f_statistic)
    noise = f" ({result.loss.likelihood_name})" if result.loss.likelihood_name else ""
    return figure.facts(
        None,
        ("Summed loss", statistics.loss if result.loss.rowwise else None),
        ("Scale (MAD)", statistics.scale),
        ("SSE", statistics.sse),
        (f"Log-likelihood{noise}", statistics.log_likelihood),
        ("Sigma (at weight 1)" if result.model.weights else "Sigma", statistics.sigma),
        ("Sigma (MLE)", statistics.sigma_mle),
        ("Residual df", statistics.df_residual),
        ("Std. errors", errors),
        (r_squared_label(result), statistics.r_squared),
        ("Adjusted R²", statistics.adj_r_squared),
        ("AIC", statistics.aic),
        ("BIC", statistics.bic),
        ("F (Wald)" if errors else "F", test if test == ABSENT else f"{test} (p {figure.p(statistics.f_p_value)})"),
    )
