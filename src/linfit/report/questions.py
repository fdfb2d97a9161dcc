"""The parts of a report that answer questions about a fit: tests, marginal means and held-out rows."""

import math

import numpy as np

from linfit.inference.anova import EffectTest
from linfit.inference.hypotheses import Hypothesis
from linfit.inference.means import MarginalMeans
from linfit.objectives.losses.base import LikelihoodLoss
from linfit.report.document import Figures, Table
from linfit.report.estimates import interval_titles
from linfit.report.sections import Blocks
from linfit.results.fit import FitResult


def answers(result: FitResult, figure: Figures) -> Blocks:
    if result.anova:
        yield _anova(result, result.anova, figure)
    if result.tests:
        yield from _tests(result, result.tests, figure)
    for factor, means in (result.means or {}).items():
        yield from _means(result, factor, means, figure)
    if result.holdout:
        figures = ((name[0].upper() + name[1:], value) for name, value in result.holdout.figures.items())
        yield figure.facts(
            f"Held out: {' and '.join(result.model.holdout or ())}", ("Rows", result.holdout.rows), *figures
        )


def _anova(result: FitResult, effects: dict[str, EffectTest], figure: Figures) -> Table:
    statistics = result.statistics
    classical = result.model.std_errors == "classical" and result.first_stage is None
    if statistics.deviance is not None:
        rows = [[name, figure(row.df), figure(row.chi_squared), figure.p(row.p_value)] for name, row in effects.items()]
        title = "Analysis of deviance, type II" if classical else "Wald tests, type II"
        return Table(title, ["Effect", "Df", "Chi-squared", "p"], rows)
    if not classical:
        rows = [[name, figure(row.df), figure(row.f), figure.p(row.p_value)] for name, row in effects.items()]
        return Table("Analysis of variance, type II (Wald tests)", ["Effect", "Df", "F", "p"], rows)
    rows = [
        [name, *map(figure, (row.df, row.sum_sq, row.mean_sq, row.f)), figure.p(row.p_value)]
        for name, row in effects.items()
    ]
    rows.append(["Residuals", *map(figure, (statistics.df_residual, statistics.sse, statistics.sigma**2)), "", ""])
    return Table("Analysis of variance, type II", ["Effect", "Df", "Sum of squares", "Mean square", "F", "p"], rows)


def _tests(result: FitResult, tests: list[Hypothesis], figure: Figures) -> Blocks:
    likelihood = result.statistics.deviance is not None
    rows = [
        [each.text, figure(each.df), figure(each.chi_squared if likelihood else each.f), figure.p(each.p_value)]
        for each in tests
    ]
    yield Table("Wald tests", ["Hypothesis", "Df", "Chi-squared" if likelihood else "F", "p"], rows)
    rows = [
        [each.text, *map(figure, (each.estimate, each.std_error, each.lower, each.upper))]
        for each in tests
        if not math.isnan(each.estimate)
    ]
    if rows:
        yield Table(None, ["Left less right", "Estimate", "Std. error", *interval_titles(result.model.level)], rows)


def _means(result: FitResult, factor: str, means: MarginalMeans, figure: Figures) -> Blocks:
    loss = result.loss
    title = "Marginal means"
    header = [factor, "Mean", "Std. error", *interval_titles(result.model.level)]
    rows = [
        [name, *map(figure, (row.estimate, row.std_error, row.lower, row.upper))] for name, row in means.levels.items()
    ]
    if isinstance(loss, LikelihoodLoss):
        title += f", as {'log odds' if loss.two_classes else 'logarithms'}"
        header.append("Probability" if loss.two_classes else "Count")
        for row, mean in zip(rows, means.levels.values(), strict=True):
            row.append(figure(float(loss.inverse_link(np.array(mean.estimate)))))
    yield Table(title, header, rows)
    rows = [
        [name, figure(row.estimate), figure(row.std_error), figure.p(row.p_value)] for name, row in means.pairs.items()
    ]
    if rows:
        yield Table(None, ["Difference", "Estimate", "Std. error", "p (Tukey)"], rows)
