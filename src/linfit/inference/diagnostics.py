"""Each row's residual and influence, and the checks of a fit's assumptions on them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.design.selection import Selection
from linfit.errors import listed, quoted
from linfit.estimation.estimate import Estimate, Influence, slack
from linfit.estimation.solving import GroupFit
from linfit.inference.coefficients import variance_inflation
from linfit.inference.distributions import chi_squared_tail
from linfit.inference.goodness import is_binary
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.problem import has_likelihood
from linfit.reading.source import Source
from linfit.reading.table import Place
from linfit.solvers._driver import Status
from linfit.summary.dataset import Dataset
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary

_SHOWN = 5
_SIGNIFICANT = 0.05
_INFLATED = 10
_INFLUENTIAL = 0.5
_OVERFITTED = 1.25


@dataclass(frozen=True)
class InfluentialRow:
    file: str
    line: int
    residual: float
    leverage: float
    cooks_distance: float
    deviance_residual: float | None = None


@dataclass(frozen=True)
class ChiSquared:
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class JarqueBera:
    statistic: float
    p_value: float
    skewness: float
    kurtosis: float


@dataclass(frozen=True)
class Extremes:
    least: float
    greatest: float


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """`findings` has a few plain words for each check that signals trouble. The loss decides which checks there are."""

    vif: dict[str, float]
    durbin_watson: float
    breusch_pagan: ChiSquared | None = None
    jarque_bera: JarqueBera | None = None
    loo_rmse: float | None = None
    deviance_residuals: Extremes | None = None
    dispersion: ChiSquared | None = None  # Pearson's χ² over its degrees of freedom
    largest_leverage: float | None = None
    influential: list[InfluentialRow]
    findings: dict[str, str]


class Row(NamedTuple):
    place: Place
    residual: float
    leverage: float
    cooks_distance: float
    deviance_residual: float | None


class Sums(NamedTuple):
    powers: Floats  # Σe, Σe², Σe³, Σe⁴ and Σ(e/(1 − h))², for e = √w·r/σ
    steps: float  # Σ(eᵢ − eᵢ₋₁)²
    ends: tuple[float, float]
    squares: Summary  # of [x, e²]; for a likelihood, under the working weights
    rows: list[Row]
    extremes: Floats  # the greatest of the deviance residuals' negatives, of those residuals, and of the leverages


@dataclass(frozen=True, eq=False)
class ResidualSums:
    estimate: Estimate

    def map(self, block: Block) -> Sums:
        _, residual, leverage, cooks = self.estimate.influence(block)
        e = self.estimate.pearson_residuals(block, residual)
        squares = e * e
        powers = [e.sum(), squares.sum(), squares @ e, squares @ squares, (squares / slack(leverage) ** 2).sum()]
        distinct = np.flatnonzero(np.diff(block.lines, prepend=-1))  # --frequency repeats lines
        worst = distinct[np.argsort(-np.nan_to_num(cooks[distinct], nan=np.inf), kind="stable")[:_SHOWN]].tolist()
        deviances = self.estimate.deviance_residuals(block)
        figures = [each[worst].tolist() for each in (residual, leverage, cooks)]
        figures.append([None] * len(worst) if deviances is None else deviances[worst].tolist())
        rows = [Row(Place(block.chunk, int(block.lines[i])), *row) for i, *row in zip(worst, *figures, strict=True)]
        weights = None if deviances is None else np.maximum(self.estimate.working_weights(block), 1e-300)
        summary = Summary.of(np.column_stack([block.x, squares]), weights)
        extremes = np.zeros(3) if deviances is None else np.max([-deviances, deviances, leverage], axis=1)
        return Sums(np.array(powers), float((np.diff(e) ** 2).sum()), (e[0], e[-1]), summary, rows, extremes)

    def merge(self, first: Sums, second: Sums) -> Sums:
        distinct = {row.place: row for row in first.rows + second.rows}.values()
        rows = sorted(distinct, key=lambda row: -np.nan_to_num(row.cooks_distance, nan=np.inf))
        return Sums(
            first.powers + second.powers,
            first.steps + second.steps + (second.ends[0] - first.ends[1]) ** 2,
            (first.ends[0], second.ends[1]),
            Summary.merged([first.squares, second.squares]),
            rows[:_SHOWN],
            np.maximum(first.extremes, second.extremes),
        )


def diagnose(dataset: Dataset, fits: Mapping[str, GroupFit]) -> dict[str, Diagnostics]:
    """Of those fits that are solved, and leave residuals."""
    passes = {
        label: (fit.terms.blocks, ResidualSums(fit.estimate))
        for label, fit in fits.items()
        if fit.estimate.bread is not None and fit.estimate.df > 0 and fit.estimate.sigma != 0
    }
    sums = dataset.run(passes, "diagnostics")
    return {label: _diagnostics(fits[label], each, dataset.source) for label, each in sums.items()}


def _diagnostics(fit: GroupFit, sums: Sums, source: Source) -> Diagnostics:
    estimate, problem = fit.estimate, fit.problem
    assert estimate.bread is not None
    weight = fit.terms.summary.weight
    weighted = sums.squares if has_likelihood(problem) else fit.terms.summary
    found = Diagnostics(
        vif=dict(zip(fit.terms.names, variance_inflation(fit, estimate.bread, weighted).tolist(), strict=True)),
        durbin_watson=float(sums.steps / (sums.powers[1] or math.nan)),
        influential=[InfluentialRow(*source.line(row.place), *row[1:4], row.deviance_residual) for row in sums.rows],
        findings={},
    )
    if has_likelihood(problem):
        lowest, highest, leverage = sums.extremes.tolist()
        chi_squared = problem.pearson_chi_squared(fit.solution.w)
        tested = not problem.loss.family.dispersed and not (problem.loss.family.two_classes and is_binary(fit))
        p_value = chi_squared_tail(chi_squared, estimate.df) if tested else math.nan
        dispersion = ChiSquared(chi_squared / estimate.df, int(estimate.df), p_value)
        found = replace(
            found, deviance_residuals=Extremes(-lowest, highest), dispersion=dispersion, largest_leverage=leverage
        )
    else:
        found = replace(
            found,
            breusch_pagan=_breusch_pagan(sums.squares),
            jarque_bera=_jarque_bera(sums.powers[:4] / estimate.count, estimate.count),
            loo_rmse=estimate.sigma * math.sqrt(sums.powers[4] / weight),
        )
    findings = dict(_findings(found, estimate.count, math.sqrt(estimate.sse / weight)))
    if fit.terms.data.design.frequency:  # a row's copies are neighbours, and err alike
        findings.pop("durbin_watson", None)
    return replace(found, findings=findings)


def _findings(found: Diagnostics, count: int, rmse: float) -> Iterator[tuple[str, str]]:
    if inflated := [quoted(name) for name, value in found.vif.items() if value > _INFLATED]:
        yield "vif", f"hard to tell apart from other terms: {listed(inflated)}"
    if abs(found.durbin_watson - 2) > max(0.5, 4 / math.sqrt(count)):
        manner = "the same direction" if found.durbin_watson < 2 else "turns"
        yield "durbin_watson", f"neighbouring rows err in {manner}; if they are in time order, consider --se hac"
    if found.breusch_pagan and found.breusch_pagan.p_value < _SIGNIFICANT:
        yield "breusch_pagan", "the noise varies with the features; consider --se hc3"
    if found.jarque_bera and found.jarque_bera.p_value < _SIGNIFICANT:
        yield "jarque_bera", "the residuals are not normal; distrust prediction intervals"
    if found.dispersion and found.dispersion.p_value < _SIGNIFICANT:
        yield "dispersion", "the target varies more than the family allows; consider --se hc1, or for counts negbin"
    if found.loo_rmse and found.loo_rmse > _OVERFITTED * rmse:
        yield "loo_rmse", "new rows fit much worse; consider --ridge cv"
    if any(not row.cooks_distance <= _INFLUENTIAL for row in found.influential):
        yield (
            "influential",
            f"a single row moves the fit; check it{'' if found.dispersion else ', or consider --loss huber'}",
        )


def _jarque_bera(moments: Floats, count: int) -> JarqueBera:
    m1, m2, m3, m4 = moments.tolist()
    variance = (m2 - m1**2) or math.nan
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / abs(variance) ** 1.5
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
    statistic = count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return JarqueBera(statistic, chi_squared_tail(statistic, 2), skewness, kurtosis)


def _breusch_pagan(summary: Summary) -> ChiSquared:
    """Koenker's form: n·R² of the squared residuals on the features and an intercept."""
    dropped = {each.column for each in dependences(summary, intercept=True)}
    column = summary.columns([j for j in range(len(summary.mean) - 1) if j not in dropped]).factor[:, -1]
    df = len(summary.mean) - 1 - len(dropped)
    total = float(column @ column)
    statistic = summary.count * float(column[:df] @ column[:df]) / total if df and total else math.nan
    return ChiSquared(statistic, df, chi_squared_tail(statistic, df))


class ResidualChunk(NamedTuple):
    file: str
    lines: Integers
    columns: dict[str, Floats]  # NaN in unused rows


def residuals(dataset: Dataset, fits: Mapping[str, GroupFit]) -> Iterator[ResidualChunk]:
    plans = {label: fit.terms.blocks for label, fit in fits.items() if fit.solution.status is not Status.DIVERGED}

    deviances = any(has_likelihood(fit.problem) for fit in fits.values())
    names = [*Influence._fields, *["deviance_residual"] * deviances]

    def compute(selection: Selection, blocks: Iterator[tuple[str, Block]]) -> tuple[tuple[int, int], Integers, Floats]:
        lines = selection.all_lines
        values = np.full((len(lines), len(names)), np.nan)
        for label, block in blocks:
            estimate = fits[label].estimate
            columns = [*estimate.influence(block), estimate.deviance_residuals(block)]
            values[lines.searchsorted(block.lines)] = np.column_stack([each for each in columns if each is not None])
        return selection.key, lines, values

    for key, lines, values in dataset.stream(plans, compute, "residuals"):
        name, first = dataset.source.line(Place(key, 0))
        yield ResidualChunk(name, first + lines, dict(zip(names, values.T, strict=True)))
