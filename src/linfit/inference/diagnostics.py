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
from linfit.numerics.linalg import Floats, Integers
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
RESIDUAL_COLUMNS = Influence._fields


@dataclass(frozen=True)
class InfluentialRow:
    file: str
    line: int
    residual: float
    leverage: float
    cooks_distance: float


@dataclass(frozen=True)
class BreuschPagan:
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
class Diagnostics:
    """`findings` has a few plain words for each check that signals trouble."""

    vif: dict[str, float]
    durbin_watson: float
    breusch_pagan: BreuschPagan
    jarque_bera: JarqueBera
    loo_rmse: float
    influential: list[InfluentialRow]
    findings: dict[str, str]


class Row(NamedTuple):
    place: Place
    residual: float
    leverage: float
    cooks_distance: float


class Sums(NamedTuple):
    powers: Floats  # Σe, Σe², Σe³, Σe⁴ and Σ(e/(1 − h))², for e = √w·r/σ
    steps: float  # Σ(eᵢ − eᵢ₋₁)²
    ends: tuple[float, float]
    squares: Summary  # of [x, e²]
    rows: list[Row]


@dataclass(frozen=True, eq=False)
class ResidualSums:
    estimate: Estimate

    def map(self, block: Block) -> Sums:
        _, residual, leverage, cooks = self.estimate.influence(block)
        e = self.estimate.pearson_residuals(block, residual)
        squares = e * e
        powers = [e.sum(), squares.sum(), squares @ e, squares @ squares, (squares / slack(leverage) ** 2).sum()]
        worst = np.argsort(-np.nan_to_num(cooks, nan=np.inf), kind="stable")[:_SHOWN].tolist()
        rows = [
            Row(Place(block.chunk, int(block.lines[i])), float(residual[i]), float(leverage[i]), float(cooks[i]))
            for i in worst
        ]
        summary = Summary.of(np.column_stack([block.x, squares]))
        return Sums(np.array(powers), float((np.diff(e) ** 2).sum()), (e[0], e[-1]), summary, rows)

    def merge(self, first: Sums, second: Sums) -> Sums:
        rows = sorted(first.rows + second.rows, key=lambda row: -np.nan_to_num(row.cooks_distance, nan=np.inf))
        return Sums(
            first.powers + second.powers,
            first.steps + second.steps + (second.ends[0] - first.ends[1]) ** 2,
            (first.ends[0], second.ends[1]),
            Summary.merged([first.squares, second.squares]),
            rows[:_SHOWN],
        )


def diagnose(dataset: Dataset, fits: Mapping[str, GroupFit]) -> dict[str, Diagnostics]:
    """Of those fits that are plain least squares, solved, and leave residuals."""
    passes = {
        label: (fit.terms.blocks, ResidualSums(fit.estimate))
        for label, fit in fits.items()
        if fit.ordinary and fit.estimate.sigma > 0
    }
    sums = dataset.run(passes, "diagnostics")
    return {label: _diagnostics(fits[label], each, dataset.source) for label, each in sums.items()}


def _diagnostics(fit: GroupFit, sums: Sums, source: Source) -> Diagnostics:
    estimate = fit.estimate
    assert estimate.bread is not None
    weight = fit.terms.summary.weight
    found = Diagnostics(
        vif=dict(zip(fit.terms.names, variance_inflation(fit, estimate.bread).tolist(), strict=True)),
        durbin_watson=float(sums.steps / (sums.powers[1] or math.nan)),
        breusch_pagan=_breusch_pagan(sums.squares),
        jarque_bera=_jarque_bera(sums.powers[:4] / estimate.count, estimate.count),
        loo_rmse=estimate.sigma * math.sqrt(sums.powers[4] / weight),
        influential=[InfluentialRow(*source.line(row.place), *row[1:]) for row in sums.rows],
        findings={},
    )
    return replace(found, findings=dict(_findings(found, estimate.count, math.sqrt(estimate.sse / weight))))


def _findings(found: Diagnostics, count: int, rmse: float) -> Iterator[tuple[str, str]]:
    if inflated := [quoted(name) for name, value in found.vif.items() if value > _INFLATED]:
        yield "vif", f"hard to tell apart from other terms: {listed(inflated)}"
    if abs(found.durbin_watson - 2) > max(0.5, 4 / math.sqrt(count)):
        manner = "the same direction" if found.durbin_watson < 2 else "turns"
        yield "durbin_watson", f"neighbouring rows err in {manner}; if they are in time order, consider --se hac"
    if found.breusch_pagan.p_value < _SIGNIFICANT:
        yield "breusch_pagan", "the noise varies with the features; consider --se hc3"
    if found.jarque_bera.p_value < _SIGNIFICANT:
        yield "jarque_bera", "the residuals are not normal; distrust prediction intervals"
    if found.loo_rmse > _OVERFITTED * rmse:
        yield "loo_rmse", "new rows fit much worse; consider --ridge cv"
    if any(not row.cooks_distance <= _INFLUENTIAL for row in found.influential):
        yield "influential", "a single row moves the fit; check it, or consider --loss huber"


def _jarque_bera(moments: Floats, count: int) -> JarqueBera:
    m1, m2, m3, m4 = moments.tolist()
    variance = (m2 - m1**2) or math.nan
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / abs(variance) ** 1.5
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
    statistic = count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return JarqueBera(statistic, chi_squared_tail(statistic, 2), skewness, kurtosis)


def _breusch_pagan(summary: Summary) -> BreuschPagan:
    """Koenker's form: n·R² of the squared residuals on the features and an intercept."""
    dropped = {each.column for each in dependences(summary, intercept=True)}
    column = summary.columns([j for j in range(len(summary.mean) - 1) if j not in dropped]).factor[:, -1]
    df = len(summary.mean) - 1 - len(dropped)
    total = float(column @ column)
    statistic = summary.count * float(column[:df] @ column[:df]) / total if df and total else math.nan
    return BreuschPagan(statistic, df, chi_squared_tail(statistic, df))


class ResidualChunk(NamedTuple):
    file: str
    lines: Integers
    values: Floats  # `RESIDUAL_COLUMNS`, which are NaN in unused rows


def residuals(dataset: Dataset, fits: Mapping[str, GroupFit]) -> Iterator[ResidualChunk]:
    plans = {label: fit.terms.blocks for label, fit in fits.items() if fit.solution.status is not Status.DIVERGED}

    def compute(selection: Selection, blocks: Iterator[tuple[str, Block]]) -> tuple[tuple[int, int], Integers, Floats]:
        lines = selection.all_lines
        values = np.full((len(lines), len(RESIDUAL_COLUMNS)), np.nan)
        for label, block in blocks:
            values[lines.searchsorted(block.lines)] = np.column_stack(fits[label].estimate.influence(block))
        return selection.key, lines, values

    for key, lines, values in dataset.stream(plans, compute, "residuals"):
        name, first = dataset.source.line(Place(key, 0))
        yield ResidualChunk(name, first + lines, values)
