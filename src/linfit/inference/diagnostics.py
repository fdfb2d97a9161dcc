"""Check a fit's assumptions on its residuals, in one pass."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.errors import listed, quoted
from linfit.estimation.estimate import Estimate, slack
from linfit.inference.wald import chi_squared_tail
from linfit.numerics.linalg import Floats, lengths
from linfit.reading.table import Place
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary

_SHOWN = 5
_SIGNIFICANT = 0.05
_INFLATED = 10
_INFLUENTIAL = 0.5
_OVERFITTED = 1.25


class Row(NamedTuple):
    cooks_distance: float
    leverage: float
    residual: float
    place: Place


class Sums(NamedTuple):
    powers: Floats  # Σe, Σe², Σe³, Σe⁴ and Σ(e/(1 − h))², for e = √w·r/σ
    steps: float  # Σ(eᵢ − eᵢ₋₁)²
    ends: tuple[float, float]
    squares: Summary  # of [x, e²]
    rows: list[Row]


@dataclass(frozen=True)
class Diagnosis:
    estimate: Estimate

    def map(self, block: Block) -> Sums:
        residual, leverage, cooks = self.estimate.influence(block)
        e = np.sqrt(block.weights) * residual / self.estimate.sigma
        squares = e * e
        powers = [
            e.sum(),
            squares.sum(),
            squares @ e,
            squares @ squares,
            (squares / slack(leverage) ** 2).sum(),
        ]
        worst = np.argsort(-np.nan_to_num(cooks, nan=np.inf), kind="stable")[:_SHOWN].tolist()
        rows = [
            Row(
                float(cooks[i]),
                float(leverage[i]),
                float(residual[i]),
                Place(block.chunk, int(block.lines[i])),
            )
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

    def figures(self, sums: Sums, weight: float) -> dict[str, Any]:
        count = sums.squares.count
        m1, m2, m3, m4 = (sums.powers[:4] / count).tolist()
        variance = (m2 - m1**2) or math.nan
        skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / abs(variance) ** 1.5
        kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
        normality = count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
        shape = {"skewness": skewness, "kurtosis": kurtosis}
        return {
            "durbin_watson": float(sums.steps / (m2 * count or math.nan)),
            "breusch_pagan": _breusch_pagan(sums.squares),
            "jarque_bera": {"statistic": normality, "p_value": chi_squared_tail(normality, 2), **shape},
            "loo_rmse": self.estimate.sigma * math.sqrt(sums.powers[4] / weight),
        }


def variance_inflation(unit_slopes: Floats, summary: Summary, intercept: bool) -> Floats:
    """1/(1 − R²ⱼ) = (XᵀWX)⁻¹ⱼⱼ times column j's sum of squares, which is uncentred without an intercept."""
    factor = summary.factor if intercept else summary.about(0 * summary.mean)
    return (lengths(unit_slopes, axis=1) * lengths(factor)[:-1]) ** 2


def findings(figures: dict[str, Any], count: int, rmse: float) -> dict[str, str]:
    """A few plain words for each check that signals trouble."""
    inflated = [quoted(name) for name, value in figures["vif"].items() if value > _INFLATED]
    watson, rows = figures["durbin_watson"], figures["influential"]
    said = {
        "vif": inflated and f"hard to tell apart from other terms: {listed(inflated)}",
        "durbin_watson": abs(watson - 2) > max(0.5, 4 / math.sqrt(count))
        and f"neighbouring rows err in {'the same direction' if watson < 2 else 'turns'}; consider --cluster",
        "breusch_pagan": figures["breusch_pagan"]["p_value"] < _SIGNIFICANT
        and "the noise varies with the features; consider --se hc3",
        "jarque_bera": figures["jarque_bera"]["p_value"] < _SIGNIFICANT
        and "the residuals are not normal; distrust prediction intervals",
        "loo_rmse": figures["loo_rmse"] > _OVERFITTED * rmse and "new rows fit much worse; consider --ridge cv",
        "influential": any(not row["cooks_distance"] <= _INFLUENTIAL for row in rows)
        and "a single row moves the fit; check it, or consider --loss huber",
    }
    return {check: words for check, words in said.items() if isinstance(words, str)}


def _breusch_pagan(summary: Summary) -> dict[str, float]:
    """Koenker's form: n·R² of the squared residuals on the features and an intercept."""
    dropped = {each.column for each in dependences(summary, intercept=True)}
    column = summary.columns([j for j in range(len(summary.mean) - 1) if j not in dropped]).factor[:, -1]
    df = len(summary.mean) - 1 - len(dropped)
    total = float(column @ column)
    statistic = summary.count * float(column[:df] @ column[:df]) / total if df and total else math.nan
    return {"statistic": statistic, "df": df, "p_value": chi_squared_tail(statistic, df)}
