"""The parts of a report that answer questions about a fit: tests, means, margins and held-out rows."""

import math
from collections.abc import Mapping

import numpy as np

from linfit.fitting.estimates_report import Digits, interval_titles, t_bound
from linfit.fitting.result import FitResult
from linfit.inference.anova import EffectTest
from linfit.inference.margins import Margin
from linfit.inference.means import Difference, MarginalMeans, Mean
from linfit.inference.questions import Hypothesis
from linfit.objectives.losses import is_likelihood
from linfit.report.document import Blocks, Figures, Paragraph, Table


def answers(result: FitResult, digits: Digits) -> Blocks:
    figure = digits.figure
    bound = max((t_bound(row) or 0 for row in result.coefficients.values()), default=0)
    if result.anova:
        yield _anova(result, result.anova, figure)
    if result.tests:
        yield from _tests(result, result.tests, digits, bound)
    for factor, means in (result.means or {}).items():
        yield from _means(result, factor, means, digits, bound)
    if result.margins:
        yield _margins(result, result.margins, digits, bound)
    if result.holdout:
        figures = ((name[0].upper() + name[1:], value) for name, value in result.holdout.figures.items())
        yield figure.facts(
            f"Held out: {' and '.join(result.model.holdout or ())}",
            ("Observations" if result.model.frequency else "Rows", result.holdout.rows),
            *figures,
        )


def _anova(result: FitResult, effects: dict[str, EffectTest], figure: Figures) -> Table:
    statistics = result.statistics
    classical = result.model.std_errors == "classical" and result.first_stage is None
    if statistics.deviance is not None:
        rows = [[name, figure(row.df), figure(_statistic(row)), figure.p(row.p_value)] for name, row in effects.items()]
        title = "Analysis of deviance, type II" if classical and not result.absorbed else "Wald tests, type II"
        return Table(title, ["Effect", "Df", _test_name(result), "p"], rows)
    if not classical:
        rows = [[name, figure(row.df), figure(row.f), figure.p(row.p_value)] for name, row in effects.items()]
        return Table("Analysis of variance, type II (Wald tests)", ["Effect", "Df", "F", "p"], rows)
    rows = [
        [name, *map(figure, (row.df, row.sum_sq, row.mean_sq, row.f)), figure.p(row.p_value)]
        for name, row in effects.items()
    ]
    rows.append(["Residuals", *map(figure, (statistics.df_residual, statistics.sse, statistics.sigma**2)), "", ""])
    return Table("Analysis of variance, type II", ["Effect", "Df", "Sum of squares", "Mean square", "F", "p"], rows)


def _statistic(row: EffectTest) -> float:
    return row.f if row.chi_squared is None else row.chi_squared


def _test_name(result: FitResult) -> str:
    return "F" if result.statistics.chi_squared is None else "Chi-squared"


def _tests(result: FitResult, tests: list[Hypothesis], digits: Digits, bound: float) -> Blocks:
    """`bound` is how far any estimate can be from the optimum's, in standard errors."""

    def statistic(value: float, divisor: int) -> str:
        return digits(value, bound * (2 * math.sqrt(abs(value) * divisor) + bound) / divisor)

    rows = [
        [
            each.text,
            digits.figure(each.df),
            statistic(each.f, each.df) if each.chi_squared is None else statistic(each.chi_squared, 1),
            digits.p(each.p_value, bound),
        ]
        for each in tests
    ]
    yield Table("Wald tests", ["Hypothesis", "Df", _test_name(result), "p"], rows)
    rows = [[each.text, *_interval(each, digits, bound)] for each in tests if not math.isnan(each.estimate)]
    if rows:
        yield Table(None, ["Left less right", "Estimate", "Std. error", *interval_titles(result.model.level)], rows)


def _means(result: FitResult, factor: str, means: MarginalMeans, digits: Digits, bound: float) -> Blocks:
    loss = result.loss
    title = "Marginal means"
    header = [factor, "Mean", "Std. error", *interval_titles(result.model.level)]
    rows = [[name, *_interval(row, digits, bound)] for name, row in means.levels.items()]
    if is_likelihood(loss):
        title += f", as {loss.link.scale}"
        header.append(loss.family.mean_name.capitalize())
        for row, mean in zip(rows, means.levels.values(), strict=True):
            value = float(loss.inverse_link(np.array(mean.estimate)))
            row.append(digits(value, value * bound * mean.std_error))
    yield Table(title, header, rows)
    if means.offset is not None:
        exposure = f": an exposure of {digits.figure(math.exp(min(means.offset, 700)))}" if loss.ratio_name else ""
        yield Paragraph(f"These are at {result.model.offset} = {digits.figure(means.offset)}{exposure}.")
    if means.pairs:
        yield _tested("Differences, with Tukey's tests and intervals", "Pair", means.pairs, result, digits, bound)


def _margins(result: FitResult, margins: dict[str, Margin], digits: Digits, bound: float) -> Table:
    loss = result.loss
    scale = f"the {loss.family.mean_name}" if is_likelihood(loss) else result.target
    return _tested(f"Average marginal effects on {scale}", "Column", margins, result, digits, bound)


def _tested(
    title: str, noun: str, rows: Mapping[str, Difference | Margin], result: FitResult, digits: Digits, bound: float
) -> Table:
    cells = []
    for name, row in rows.items():
        estimate, error, *ends = _interval(row, digits, bound)
        cells.append([name, estimate, error, digits.p(row.p_value, bound), *ends])
    return Table(title, [noun, "Estimate", "Std. error", "p", *interval_titles(result.model.level)], cells)


def _interval(row: Hypothesis | Mean | Difference | Margin, digits: Digits, bound: float) -> list[str]:
    estimate, lower, upper = (digits(value, bound * row.std_error) for value in (row.estimate, row.lower, row.upper))
    return [estimate, digits.figure(row.std_error), lower, upper]
