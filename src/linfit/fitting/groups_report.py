"""The report of many fits, side by side."""

import math
from collections.abc import Callable, Iterator

from linfit.design.design import terms_in_reading_order
from linfit.errors import counted, listed
from linfit.fitting import fit_report
from linfit.fitting.estimates_report import Digits, marked
from linfit.fitting.fit_report import headline, r_squared_label
from linfit.fitting.result import FitResult, FitSet, Result
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.solvers._driver import Status

_FEW = 12  # more groups than this get a row each, and not a column


def report(results: Result, figure: Figures, certified: bool = True, paper: bool = False) -> Document:
    """Of one fit, or of a set."""
    if isinstance(results, FitResult):
        return fit_report.report(results, figure, certified, paper)
    fitted = results.fitted
    first = next(iter(fitted.values()))
    digits = Digits(figure, certified)
    few = len(results.groups) <= _FEW
    lines = [*_estimates(results, digits, "" if few else "(s.e.)"), *_summaries(results, first, figure, few)]
    labels = list(results.groups)
    header, *rows = [["Term", *labels], *lines] if few else zip([results.by, *labels], *lines, strict=True)
    title = f"{headline(first)}, for each {results.by}: {counted(len(labels), 'fit')}"
    document: Document = [Paragraph(title, "bold cyan"), Table(None, header, rows)]
    document += digits.remarks(row for result in fitted.values() for row in result.coefficients.values())
    if first.absorbed:
        document.append(Paragraph(f"Absorbed: {listed(first.absorbed)}."))
    if kind := first.model.std_errors:
        kind = f"clustered by {listed(first.cluster_columns)}" if first.cluster_columns else kind
        document.append(Paragraph(f"Standard errors ({kind}) are in brackets.", "dim"))
    for label, result in fitted.items():
        if more := [
            *(fit_report.objective(result, figure) if few else ()),
            *fit_report.checks(result, figure),
            *fit_report.answers(result, digits),
            *fit_report.shown_working(result, figure),
        ]:
            document += [Paragraph(f"{results.by}: {label}", "bold"), *more]
    return document


def _estimates(results: FitSet, digits: Digits, error_label: str) -> Iterator[list[str]]:
    figure = digits.figure
    fitted = results.fitted
    for name in terms_in_reading_order(
        dict.fromkeys(name for result in fitted.values() for name in result.coefficients)
    ):
        rows = [fitted[label].coefficients.get(name) if label in fitted else None for label in results.groups]
        yield [name, *(marked(digits.estimate(row), row.estimable) if row else ABSENT for row in rows)]
        errors = ["" if row is None or math.isnan(row.std_error) else f"({figure(row.std_error)})" for row in rows]
        if any(errors):
            yield [error_label, *errors]


def _loss_label(result: FitResult) -> str:
    if result.statistics.deviance is not None:
        return "Deviance"
    return "Summed loss" if result.loss.rowwise else "SSE"


def _summaries(results: FitSet, first: FitResult, figure: Figures, few: bool) -> Iterator[list[str]]:
    readers: dict[str, Callable[[FitResult], object]] = {
        "Observations": lambda result: result.rows.observations,
        r_squared_label(first): lambda result: result.statistics.r_squared,
        "Within R²": lambda result: result.statistics.within_r_squared,
        _loss_label(first): lambda result: result.statistics.loss,
        "Theta": lambda result: result.statistics.theta,
    }
    if few:
        readers["Sigma"] = lambda result: result.statistics.sigma
        readers["Log-likelihood"] = lambda result: result.statistics.log_likelihood
    else:
        readers["Ridge"] = lambda result: (result.penalty and result.penalty.ridge) or None
        readers["Lasso"] = lambda result: (result.penalty and result.penalty.lasso) or None
        readers["Held-out RMSE"] = lambda result: result.cross_validation and result.cross_validation.rmse
    groups = [results.fitted.get(label) or results.groups[label] for label in results.groups]
    yield ["Rows", *(figure(group.rows and group.rows.used) for group in groups)]
    for label, read in readers.items():
        cells = [figure(read(group)) if isinstance(group, FitResult) else ABSENT for group in groups]
        if set(cells) != {ABSENT}:
            yield [label, *cells]
    statuses = [group.status for group in groups]
    if set(statuses) != {Status.CONVERGED}:
        yield ["Status", *statuses]
