"""Saved models side by side: estimates over their errors, then what describes each fit, then the tests."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit.errors import listed
from linfit.fitting.estimates_report import NOT_ESTIMABLE, Digits
from linfit.fitting.fit_report import errors_label
from linfit.fitting.result import FitResult
from linfit.inference.coefficients import Coefficient
from linfit.model.model_table import ModelTable
from linfit.model.nesting import Method, NestedTest
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.report.record import to_record

_STARS = (0.05, 0.01, 0.001)
_FEW_ZEROS = 20
_RATIO_KEYS = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}


@dataclass(frozen=True, eq=False)
class _Line:
    """A row under the coefficients. It is shown if any fit has a value."""

    title: str
    key: str  # in CSV
    read: Callable[[FitResult], object]


def report(table: ModelTable, stars: bool, certified: bool, figure: Figures) -> Document:
    """Unless `certified`, estimates keep the digits that an iterative solver has not earned."""
    digits = Digits(figure, certified)
    fits = list(table.columns.values())
    zeros = {term for term in table.terms if all(_is_shrunk_away(fit, term) for fit in fits)}
    hidden = zeros if len(zeros) > _FEW_ZEROS else set()
    terms = [term for term in table.terms if term not in hidden]
    estimates = [row for term in terms for row in _estimates(term, fits, digits, stars, bool(table.ratios))]
    headings = {f"{_kind(fit)}: {_target(fit)}" for fit in fits}
    title = headings.pop() if len(headings) == 1 else None
    lines = _lines(fits) if title else [*_HEADING, *_lines(fits)]
    facts = [[line.title, *(_cell(value, figure) for value in values)] for line, values in _filled(lines, fits)]

    document: Document = [Table(title, ["Term", *table.columns], [*estimates, *facts], rules=[len(estimates)])]
    if legend := _legend(table, stars, len(hidden)):
        document.append(Paragraph(legend, "dim"))
    document += digits.remarks(fit.coefficients[term] for fit in fits for term in terms if term in fit.coefficients)
    if table.comparisons:
        rows = [[each.smaller, each.larger, *_test_cells(each.test, figure)] for each in table.comparisons]
        document.append(Table("Nested models", ["Smaller", "Larger", "Test", "Statistic", "Df", "p"], rows, labels=3))
    return document


def rows(table: ModelTable, stars: bool) -> Iterator[Sequence[Any]]:
    """For CSV: a column for each fit, and a row for each figure. A test is in the larger model's column."""
    fits = list(table.columns.values())
    yield ["term", "statistic", *table.columns]
    for term in table.terms:
        found = [fit.coefficients.get(term) for fit in fits]
        for key in ("estimate", "std_error", "p_value"):
            yield [term, key, *(row and getattr(row, key) for row in found)]
        for title, key in _RATIO_KEYS.items() if table.ratios else ():
            yield [term, title, *(row and getattr(_as_ratio(row), key) for row in found)]
        if stars:
            yield [term, "stars", *(row and _stars(row) for row in found)]
        if any(row and not row.estimable for row in found):
            yield [term, "estimable", *(row and str(row.estimable).lower() for row in found)]
    yield from (["", line.key, *values] for line, values in _filled([*_HEADING, *_lines(fits)], fits))
    for comparison in table.comparisons:
        for key, value in to_record(comparison.test).items():
            cells = [value if title == comparison.larger else None for title in table.columns]
            yield [f"against {comparison.smaller}", f"test_{key}", *cells]


def rounded_away(table: ModelTable, figure: Figures) -> list[str]:
    """The terms whose estimate and error both show as zero, though they are not."""
    found = ((term, fit.coefficients.get(term)) for term in table.terms for fit in table.columns.values())
    sizes = {term: np.fmax(abs(row.estimate), row.std_error) for term, row in found if row and not table.ratios}
    return [term for term, size in sizes.items() if size and figure(float(size)) == figure(0.0)]


def _is_shrunk_away(fit: FitResult, term: str) -> bool:
    return term not in fit.coefficients or (fit.penalty is not None and fit.coefficients[term].estimate == 0)


def _estimates(term: str, fits: Sequence[FitResult], digits: Digits, stars: bool, ratios: bool) -> Iterator[list[str]]:
    def estimate(fit: FitResult) -> str:
        row = fit.coefficients.get(term)
        if row is None:
            return "dropped" if term in fit.dropped else ""
        shown = digits.estimate(_as_ratio(row) if ratios else row)
        return shown + (NOT_ESTIMABLE if not row.estimable else _stars(row) if stars else "")

    def error(fit: FitResult) -> str:
        row = fit.coefficients.get(term)
        if row is None or fit.model.std_errors is None:
            return ""
        ratio = _as_ratio(row)
        return (
            f"[{digits.figure(ratio.lower)}, {digits.figure(ratio.upper)}]"
            if ratios
            else f"({digits.figure(row.std_error)})"
        )

    yield [term, *map(estimate, fits)]
    if any(errors := [error(fit) for fit in fits]):
        yield ["", *errors]


@np.errstate(over="ignore")
def _as_ratio(row: Coefficient) -> Coefficient:
    estimate, lower, upper = np.exp([row.estimate, row.lower, row.upper]).tolist()
    return replace(
        row, estimate=estimate, lower=lower, upper=upper, error_bound=row.error_bound and row.error_bound * estimate
    )


def _stars(row: Coefficient) -> str:
    return "*" * sum(row.p_value < threshold for threshold in _STARS) if row.estimable else ""


def _lines(fits: Sequence[FitResult]) -> list[_Line]:
    absorbed = dict.fromkeys(factor for fit in fits for factor in fit.absorbed or ())
    instrumented = dict.fromkeys(term for fit in fits for term in fit.first_stage or ())
    return [
        _Line("Rows", "rows", lambda fit: fit.rows.used),
        _Line("Observations", "observations", lambda fit: fit.rows.observations),
        _Line("R²", "r_squared", lambda fit: fit.statistics.r_squared if _centred(fit) else None),
        _Line("R² (uncentred)", "r_squared_uncentred", lambda fit: None if _centred(fit) else fit.statistics.r_squared),
        _Line("Adjusted R²", "adj_r_squared", lambda fit: fit.statistics.adj_r_squared),
        _Line("Within R²", "within_r_squared", lambda fit: fit.statistics.within_r_squared),
        _Line("Deviance", "deviance", lambda fit: fit.statistics.deviance),
        _Line("AIC", "aic", lambda fit: fit.statistics.aic),
        _Line("Log evidence", "log_evidence", lambda fit: fit.bayes and fit.bayes.log_evidence),
        _Line("Ridge", "ridge", lambda fit: (fit.penalty and fit.penalty.ridge) or None),
        _Line("Lasso", "lasso", lambda fit: (fit.penalty and fit.penalty.lasso) or None),
        *(_first_stage(term, alone=len(instrumented) == 1) for term in instrumented),
        _Line("Std. errors", "std_errors", _errors),
        _Line("Clusters", "clusters", lambda fit: fit.clusters),
        *map(_absorption, absorbed),
        _Line("Weights", "weights", lambda fit: fit.model.weights),
        _Line("Offset", "offset", lambda fit: fit.model.offset),
        _Line("Constraints", "constraints", lambda fit: len(fit.constraints or ()) or None),
        _Line("Status", "status", lambda fit: None if fit.converged else fit.solver.run.status.value),
    ]


def _filled(lines: Sequence[_Line], fits: Sequence[FitResult]) -> Iterator[tuple[_Line, list[object]]]:
    for line in lines:
        values = [None if isinstance(value, float) and math.isnan(value) else value for value in map(line.read, fits)]
        if any(value is not None for value in values):
            yield line, values


def _first_stage(term: str, alone: bool) -> _Line:
    def read(fit: FitResult) -> float | None:
        stage = (fit.first_stage or {}).get(term)
        return stage.f if stage else None

    return _Line("First-stage F" if alone else f"First-stage F, {term}", f"first_stage_f[{term}]", read)


def _absorption(factor: str) -> _Line:
    return _Line(
        f"Absorbed: {factor}", f"absorbed[{factor}]", lambda fit: "yes" if factor in (fit.absorbed or ()) else "no"
    )


def _centred(fit: FitResult) -> bool:
    return fit.model.intercept or bool(fit.absorbed)


def _errors(fit: FitResult) -> str | None:
    if fit.cluster_columns:
        return f"by {listed(fit.cluster_columns)}"
    return "clustered" if fit.clusters else errors_label(fit) or fit.model.std_errors


def _target(fit: FitResult) -> str:
    return f"{fit.target} = {fit.model.event}" if fit.model.event else fit.target


def _kind(fit: FitResult) -> str:
    if fit.bayes:
        return "Bayesian"
    if fit.first_stage is not None:
        return "Two-stage"
    return fit.loss.title


_HEADING = (_Line("Fit", "fit", _kind), _Line("Target", "target", _target))  # the title, if all fits share them


def _cell(value: object, figure: Figures) -> str:
    return value if isinstance(value, str) else ABSENT if value is None else figure(value)


def _legend(table: ModelTable, stars: bool, zeros: int) -> str:
    fits = table.columns.values()
    kinds = {"posterior sds" if fit.bayes else "standard errors" for fit in fits if fit.model.std_errors}
    sentences = [f"{listed(sorted(kinds, reverse=True)).capitalize()} are in brackets."] if kinds else []
    if table.ratios:
        levels = listed(dict.fromkeys(f"{100 * fit.model.level:g}%" for fit in fits if fit.model.std_errors), last="or")
        names = listed(f"{name}s" for name in table.ratios).capitalize()
        sentences = [f"{names}, with {levels} intervals in brackets." if levels else f"{names}."]
    if stars:
        sentences.append(", ".join(f"{'*' * count} p < {p}" for count, p in enumerate(_STARS, 1)) + ".")
    if others := len({term for fit in fits for term in fit.coefficients}) - len(table.terms):
        sentences.append(f"{others:,} more {'term is' if others == 1 else 'terms are'} not shown.")
    if zeros:
        sentences.append(f"The other {zeros:,} slopes are exactly 0.")
    return " ".join(sentences)


def _test_cells(test: NestedTest, figure: Figures) -> list[str]:
    name = test.method.value
    if test.f is None:
        return [name, figure(test.chi_squared), str(test.df), figure.p(test.p_value)]
    name = "Wald F" if test.method is Method.WALD else name
    return [name, figure(test.f), f"{test.df}, {test.df_residual:.0f}", figure.p(test.p_value)]
