"""How the reports of fits and of races describe the shape of the loss, and a solver's rate."""

import math

from linfit.inference.curvature import Curvature
from linfit.inference.runs import Decline, Iterations
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.solvers._solver import Convergence


def rate(value: float | None) -> str:
    """A factor near 1, with the digits that tell it from 1."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:.{min(max(3, 2 - math.floor(math.log10(abs(1 - value) or 1))), 15)}g}"


def observed(iterative: Iterations, decline: Decline | None) -> str:
    """The factor on the gap in each iteration. Only linear convergence has a steady one."""
    if decline is None or decline.convergence_order is Convergence.LINEAR:
        return rate(iterative.observed_rate)
    return "falls" if decline.convergence_order is Convergence.SUPERLINEAR else "varies"


def predicted(iterative: Iterations, decline: Decline | None) -> str:
    factor = rate(iterative.predicted_rate)
    return f"<{factor}" if decline and decline.rate_is_bound and factor != ABSENT else factor


def curvature(shape: Curvature, figure: Figures, detailed: bool) -> Document:
    if math.isnan(shape.raw.largest_eigenvalue):
        return []
    meaning = "one minimum" if shape.convexity == "strictly convex" else "dependent columns leave many minima"
    verdict = f"{shape.convexity} ({meaning})"
    if not detailed:
        numbers = (
            f"{figure.rough(shape.raw.condition_number)} raw, {figure.rough(shape.scaled.condition_number)} scaled"
        )
        return [Paragraph(f"The loss is {verdict}. Condition number: {numbers}.", "dim")]
    rows = [
        [
            name,
            *map(
                figure,
                (each.largest_eigenvalue, each.least_eigenvalue, each.condition_number, each.stable_learning_rate),
            ),
        ]
        for name, each in (("raw", shape.raw), ("scaled", shape.scaled))
    ]
    header = ["Columns", "Largest eigenvalue", "Least eigenvalue", "Condition", "gd is stable below"]
    return [Table(f"Curvature: {verdict}", header, rows)]
