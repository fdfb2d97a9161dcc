"""The parts of a report that describe the shape of the loss and a solver's way down it."""

import math

from linfit.errors import counted
from linfit.inference.curvature import Curvature
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.results.fit import FitResult, SolverResult
from linfit.results.run import Iterations


def of_fit(result: FitResult, figure: Figures) -> Document:
    run = result.solver.run
    warm = result.cross_validation and result.cross_validation.path and run.iterations == 1  # the path did the work
    if run.iterative is None or warm:
        return curvature(result.curvature, figure, detailed=False)
    return curvature(result.curvature, figure, detailed=True) + _convergence(result.solver, run.iterative, figure)


def rate(value: float | None) -> str:
    """A factor near 1, with the digits that tell it from 1."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:.{min(max(3, 2 - math.floor(math.log10(abs(1 - value) or 1))), 15)}g}"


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


def _convergence(solver: SolverResult, iterative: Iterations, figure: Figures) -> Document:
    run = solver.run
    rows = [
        [
            *map(figure, (point.iteration, point.sse, point.log_likelihood)),
            *map(figure.rough, (point.gap, point.gradient_norm, point.step_norm, point.learning_rate)),
        ]
        for point in iterative.convergence
    ]
    unit = "Epoch" if iterative.stochastic else "Iteration"
    header = [unit, "SSE", "Log-likelihood", "Gap", "Gradient", "Step", "Rate"]
    summary = (
        f"{solver.name}: {run.status} after {counted(run.iterations, unit.lower())} in {figure.rough(run.seconds)} s."
    )
    if iterative.observed_rate is not None and run.iterations > 2:
        theory = "" if iterative.predicted_rate is None else f"; theory predicts {rate(iterative.predicted_rate)}"
        summary += f" Each multiplied the gap by {rate(iterative.observed_rate)}{theory}."
    return [Table("Convergence", header, rows, labels=0), Paragraph(summary)]
