"""The parts of a report that describe the shape of the loss and a solver's way down it."""

import math

from linfit.errors import counted
from linfit.inference.curvature import Curvature
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.report.working_report import working
from linfit.results.fit import FitResult, SolverResult
from linfit.results.run import Decline, Iterations
from linfit.solvers._solver import Convergence
from linfit.solvers._trace import Point


def of_fit(result: FitResult, figure: Figures) -> Document:
    """A default solver that converged is of no further interest, and gets at most a line."""
    solver = result.solver
    iterative = solver.run.iterative
    steps = working(result, figure)
    if iterative is None:
        return curvature(result.curvature, figure, detailed=False) + steps
    if result.converged and not solver.chosen:
        ending = Paragraph(_ending(solver, iterative, figure), "dim")
        return [*curvature(result.curvature, figure, detailed=False), *steps, ending]
    summary = Paragraph(f"{_ending(solver, iterative, figure)} {_factor(solver, iterative)}".strip())
    return [*curvature(result.curvature, figure, detailed=True), *steps, _table(result, iterative, figure), summary]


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


def _table(result: FitResult, iterative: Iterations, figure: Figures) -> Table:
    deviance = result.statistics.deviance

    def misfit(point: Point) -> float:
        """The deviance differs from −2 times the log-likelihood by a constant."""
        return (
            point.sse if deviance is None else deviance + 2 * (result.statistics.log_likelihood - point.log_likelihood)
        )

    rows = [
        [
            *map(figure, (point.iteration, misfit(point), point.log_likelihood)),
            *map(figure.rough, (point.gap, point.gradient_norm, point.step_norm, point.learning_rate)),
        ]
        for point in iterative.convergence
    ]
    first = [_unit(iterative).capitalize(), "SSE" if deviance is None else "Deviance"]
    return Table("Convergence", [*first, "Log-likelihood", "Gap", "Gradient", "Step", "Learn. rate"], rows, labels=0)


def _ending(solver: SolverResult, iterative: Iterations, figure: Figures) -> str:
    run = solver.run
    count = counted(run.iterations, _unit(iterative))
    spent = iterative.eigenvalue_seconds
    eigenvalues = f" Finding the eigenvalues behind its step took {figure.rough(spent)} s." if spent else ""
    return f"{solver.name}: {run.status} after {count} in {figure.rough(run.seconds)} s.{eigenvalues}"


def _factor(solver: SolverResult, iterative: Iterations) -> str:
    if iterative.observed_rate is None or solver.run.iterations <= 2:
        return ""
    seen = f"In the later half, each multiplied the gap by {rate(iterative.observed_rate)} on average"
    if iterative.predicted_rate is None:
        return f"{seen}."
    theory = "theory's worst case is" if solver.decline and solver.decline.rate_is_bound else "theory predicts"
    return f"{seen}; {theory} {rate(iterative.predicted_rate)}."


def _unit(iterative: Iterations) -> str:
    return "epoch" if iterative.stochastic else "iteration"
