"""The parts of a race's report that --details and --repeat add."""

import math
from collections.abc import Callable, Sequence

from linfit.report import convergence
from linfit.report.document import Document, Figures, Paragraph, Table
from linfit.results.race import RaceProblem, RaceResult, RaceRun, Spread
from linfit.solvers._trace import MILESTONES


def of_runs(problem: RaceProblem, order: Sequence[RaceRun], figure: Figures) -> Document:
    return [
        _whole_runs(order, figure),
        _costs(order, figure),
        *_milestones(order, figure),
        _coefficients(order, figure),
        *convergence.curvature(problem.curvature, figure, detailed=True),
    ]


def seeds(order: Sequence[RaceRun], figure: Figures) -> Table:
    def spread(found: Spread, form: Callable[[float], str]) -> str:
        return f"{form(found.median)} ({form(found.min)} to {form(found.max)})"

    rows = [
        [
            run.solver,
            f"{run.repeats.converged} of {run.repeats.count}",
            spread(run.repeats.iterations, lambda count: figure(round(count))),
            spread(run.repeats.seconds, lambda seconds: figure(seconds, 2)),
        ]
        for run in order
        if run.repeats
    ]
    return Table(
        "Whole runs over seeds: median (range)", ["Solver", "Converged", "Iterations", "Seconds of steps"], rows
    )


def timing(result: RaceResult, figure: Figures) -> Paragraph:
    runs = [run for run in result.runs if isinstance(run, RaceRun)]
    reading = math.fsum(problem.reading_seconds for problem in result.problems)
    compiling = math.fsum(run.setup_seconds for run in runs)
    refereeing = math.fsum(run.referee_seconds for run in runs)
    return Paragraph(
        "Each run is charged for its steps and for the set-up that it needs, from parsed rows onwards. "
        f"Nobody is charged for parsing (all reading took {figure(reading, 2)} s), compiling "
        f"({figure(compiling, 2)} s) or refereeing ({figure(refereeing, 2)} s). ± is half the interquartile range of a "
        "run's timings. The gap is the objective above the least, as a share of it. Error is the largest in any "
        "coefficient.",
        "dim",
    )


def _whole_runs(order: Sequence[RaceRun], figure: Figures) -> Table:
    rows = [
        [
            run.solver,
            run.run.status,
            figure(run.run.iterations),
            figure(run.run.passes),
            figure(run.total_seconds, 2),
            *(figure(value, 1) for value in (run.tolerance, run.run.gap, run.coefficient_error)),
        ]
        for run in order
    ]
    header = ["Solver", "Status", "Iter.", "Passes", "Seconds", "Tolerance", "Gap", "Error"]
    return Table("Whole runs, each to its own tolerance", header, rows, labels=2)


def _costs(order: Sequence[RaceRun], figure: Figures) -> Table:
    rows = []
    for run in order:
        parts = dict(run.set_up)
        shared = [parts.pop("summary"), parts.pop("rows", None)]
        measuring = 0.0 if "spectrum" in parts else (run.run.iterative and run.run.iterative.eigenvalue_seconds) or 0.0
        costs = [*shared, sum(parts.values()) + measuring or None, run.run.seconds - measuring]
        rows.append([run.solver, *(figure(cost, 2) for cost in costs), figure(run.timing and run.timing.count)])
    return Table("Their seconds", ["Solver", "Summary", "Rows", "Factors, spectrum", "Steps", "Timings"], rows)


def _milestones(order: Sequence[RaceRun], figure: Figures) -> Document:
    rows = [
        [run.solver, *(figure(run.seconds_to_gap[name], 2) for name in MILESTONES)]
        for run in order
        if run.run.iterative
    ]
    return [Table("Seconds of steps to reach a gap", ["Solver", *MILESTONES], rows)] if rows else []


def _coefficients(order: Sequence[RaceRun], figure: Figures) -> Table:
    """The longer of the two lists runs down the page."""
    names = list(order[0].coefficients)
    if len(names) <= len(order):
        rows = [[run.solver, *map(figure, run.coefficients.values())] for run in order]
        return Table("Coefficients", ["Solver", *names], rows)
    rows = [[name, *(figure(run.coefficients[name]) for run in order)] for name in names]
    return Table("Coefficients", ["Term", *(run.solver for run in order)], rows)
