"""The report of a race. It is about a screen, unless its details are asked for."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from linfit.design.design import terms_in_reading_order
from linfit.errors import counted, listed
from linfit.inference.runs import History
from linfit.objectives.losses import is_likelihood
from linfit.race.race_result import RaceProblem, RaceResult, RaceRun, SkippedRun, Spread, Standing
from linfit.race.ranking import SweepGrid, contenders, in_finishing_order, sweep_grids
from linfit.race.verdict import verdict
from linfit.report import convergence
from linfit.report.document import ABSENT, Document, Facts, Figures, Paragraph, Table
from linfit.solvers._solution import MILESTONES, Status

_LADDERS = ([1, 2, 3, 5, 10], [1, 3, 10, 30], [1, 10, 30, 100], [1, 10, 100, 1000], [10, 100, 1000, 10_000])
_FEW_ITERATIONS = 2  # say nothing of how a solver converges
_MOST_COEFFICIENTS = 20
_MOST_STORIES = 6
_PROFILE_FACTORS = (2, 10)
Histories = Mapping[tuple[str, str], History]


def report(result: RaceResult, histories: Histories, figure: Figures, details: bool = False) -> Document:
    document: Document = []
    for problem in result.problems:
        document += _race(result, problem, histories, figure, details)
    if result.ranking is not None:
        document += _ranking(result.ranking, result.problems[0].rank, figure)
    if details:
        return [*document, timing(result, figure)]
    runs = (run.run.iterative for run in result.runs if isinstance(run, RaceRun))
    included = (
        "set-up and the eigenvalues behind default steps"
        if any(run and run.eigenvalue_seconds for run in runs)
        else "set-up"
    )
    return [*document, Paragraph(f"Costs are up to the finish, {included} included. --details shows more.", "dim")]


def _race(result: RaceResult, problem: RaceProblem, histories: Histories, figure: Figures, details: bool) -> Document:
    """Of a sweep, only each solver's best setting is listed."""
    order = in_finishing_order(result.runs_on(problem))
    runs = [run for run in result.runs if run.problem == problem.name]
    grids = [] if problem.starts_finished else sweep_grids(runs)
    shown = order if details else contenders(runs)
    outcome = [
        *_stories(shown, details),
        *_skips(result.skipped(problem)),
        Paragraph(verdict(problem, contenders(runs), figure), "bold"),
    ]
    document: Document = [Paragraph(_title(problem, figure), "bold cyan")]
    if not shown:
        return [*document, *outcome]
    document.append(_standings(problem, shown, figure, short_names=not details))
    for grid in grids:
        document += _sweep(grid, figure)
    tables: Document = []
    if details or result.ranking is None:
        tables += [*_best_coefficients(shown, figure), *_convergence(shown, histories, figure, short_names=not details)]
    if result.repeat > 1:
        tables.append(seeds(shown, figure))
    if details:  # so long a report would bury its outcome
        return [*document, *outcome, *tables, *of_runs(problem, shown, figure)]
    return [*document, *tables, *outcome]


def _title(problem: RaceProblem, figure: Figures) -> str:
    facts = [problem.target, counted(problem.rows.used, "row")]
    if problem.loss_function.rowwise:
        facts.append(f"{problem.loss} loss")
    elif problem.on == "rows":
        facts.append("gradients on rows")
    facts += [f"{name} {figure(value)}" for name, value in vars(problem.penalty).items() if value]
    if problem.textbook:
        facts.append("raw columns")
    if problem.rank != "time":
        facts.append(f"ranked by {problem.rank}")
    return f"Race on {problem.name}: {', '.join(facts)}"


def _standings(problem: RaceProblem, order: Sequence[RaceRun], figure: Figures, short_names: bool) -> Table:
    """A run that did not finish shows all that it spent. The loss of one that diverged means nothing."""

    def reached(run: RaceRun, value: float) -> str:
        return ABSENT if run.run.status is Status.DIVERGED else figure(value)

    columns = {
        "Solver": [_name(run, short_names) for run in order],
        "Status": ["finished" if run.finish else run.run.status for run in order],
        "Seconds": [figure(run.finish.seconds if run.finish else run.total_seconds, 2) for run in order],
        "±": [_spread(run) for run in order],
        "Passes": [figure((run.finish or run.run).passes) for run in order],
        "Iter.": [figure((run.finish or run.run).iterations) for run in order],
        "Objective": [reached(run, run.objective) for run in order],
        _loss_name(problem): [reached(run, run.loss) for run in order],
        "Log-lik.": [reached(run, run.log_likelihood) for run in order],
    }
    if all(run.finish for run in order):
        del columns["Status"]
    if not (problem.penalty.ridge or problem.penalty.lasso):
        del columns["Objective"]
    columns = {title: cells for title, cells in columns.items() if set(cells) != {ABSENT}}
    rows = list(zip(*columns.values(), strict=True))
    return Table(None, list(columns), rows, labels=2 if "Status" in columns else 1)


def _name(run: RaceRun, short: bool) -> str:
    return run.sweep.solver if short and run.sweep else run.solver


def _loss_name(problem: RaceProblem) -> str:
    loss = problem.loss_function
    if is_likelihood(loss):
        return "Deviance"
    return "Loss" if loss.rowwise else "SSE"


def _spread(run: RaceRun) -> str:
    """Half the interquartile range of its timings, as a share of their median."""
    timing = run.timing
    if timing is None or timing.count < 2:
        return ABSENT
    return f"{(timing.upper_quartile - timing.lower_quartile) / 2 / timing.seconds.median:.0%}"


def _gap(gap: float, figure: Figures) -> str:
    return f"{gap:.0f}" if 1 <= gap < 1e4 else figure(gap, 1)


def _sweep(grid: SweepGrid, figure: Figures) -> Document:
    assert grid.best.sweep is not None
    (down, row_values), *across = grid.values.items()
    unit = cost_unit(grid.best.ranked_by)
    header = [f"{key}={value}" for key, values in across for value in values] or [unit.capitalize()]
    rows = [
        [str(value), *(sweep_cell(run, figure) for run in cells)]
        for value, cells in zip(row_values, grid.cells, strict=True)
    ]
    setting, *level = (
        ", ".join(f"{key}={value}" for key, value in run.sweep.values.items())
        for run in (grid.best, *grid.level)
        if run.sweep
    )
    if level:
        best = f"No one setting of {grid.solver} is best. Too close to tell apart: {'; '.join([setting, *level[:5]])}."
    elif grid.best.finish is not None:
        best = f"The best setting of {grid.solver} is {setting}."
    elif grid.best.run.status is Status.DIVERGED:
        best = f"{grid.solver} diverged at every setting."
    else:
        best = f"No setting of {grid.solver} finished. The best, by its gap, is {setting}."
    if others := list(grid.best.sweep.values)[2:]:
        best += f" Each cell is the best over {listed(others)}."
    return [Table(f"Sweep of {grid.solver}: {unit} to the finish", [down, *header], rows), Paragraph(best)]


def cost_unit(rank: str) -> str:
    return "seconds" if rank == "time" else rank


def sweep_cell(run: RaceRun | None, figure: Figures) -> str:
    if run is None:
        return Status.SKIPPED
    if run.finish is not None:
        return figure(run.cost, 2)
    return Status.DIVERGED if run.run.status is Status.DIVERGED else f"gap {_gap(run.run.gap, figure)}"


def _best_coefficients(order: Sequence[RaceRun], figure: Figures) -> list[Facts | Paragraph]:
    """Those of the run that ended nearest to the minimum."""
    candidates = [run for run in order if run.run.status is not Status.DIVERGED and run.run.gap >= 0]
    if not candidates:
        return []
    best = min(candidates, key=lambda run: run.run.gap)
    pairs = [(name, best.coefficients[name]) for name in terms_in_reading_order(best.coefficients)]
    caveat = "" if best.run.converged else ", which did not converge"
    shown = figure.facts(f"Best coefficients, from {best.solver}{caveat}", *pairs[:_MOST_COEFFICIENTS])
    if len(pairs) <= _MOST_COEFFICIENTS:
        return [shown]
    return [shown, Paragraph(f"--format csv lists the other {len(pairs) - _MOST_COEFFICIENTS:,}.", "dim")]


def _convergence(order: Sequence[RaceRun], histories: Histories, figure: Figures, short_names: bool) -> Document:
    runs = [run for run in order if run.run.iterative and run.run.iterations > _FEW_ITERATIONS]
    if not runs:
        return []
    longest = max(run.run.iterations for run in runs)
    ladder = next((each for each in _LADDERS if 5 * each[-1] > longest), _LADDERS[-1])
    marks = [mark for mark in ladder if mark <= longest]
    rows = []
    for run in runs:
        assert run.run.iterative is not None
        points = histories[run.problem, run.solver].trace.points
        gaps = [next((_gap(each.gap, figure) for each in points if each.iteration >= mark), "") for mark in marks]
        observed = convergence.observed(run.run.iterative, run.decline)
        predicted = convergence.predicted(run.run.iterative, run.decline)
        rows.append([_name(run, short_names), *gaps, _gap(run.run.gap, figure), observed, predicted])
    header = ["Solver", *map(figure, marks), "Last", "Factor", "Theory"]
    return [Table("Convergence: the gap at iteration k, and its factor in each iteration", header, rows)]


def _stories(order: Sequence[RaceRun], details: bool) -> Iterator[Paragraph]:
    """Of the runs that did not finish; in detail, of slow ones too. Runs with the same story share a paragraph."""
    stories: dict[str, list[str]] = {}
    for run in order:
        if run.finish and not (details and run.explanation):
            continue
        if not run.run.converged:
            ending = f"{run.run.status}: {(run.run.reason or '').rstrip('.')}"
        else:
            ending = "slow" if run.finish else "it met its stop rule before the finish"
        stories.setdefault(f"({ending}). {run.explanation or ''}".strip(), []).append(run.solver)
    told = list(stories.items())
    most = len(told) if details else _MOST_STORIES
    yield from (Paragraph(f"{listed(labels)} {story}", "yellow") for story, labels in told[:most])
    if untold := [label for _, labels in told[most:] for label in labels]:
        yield Paragraph(f"--details explains {listed(untold)} too.", "yellow")


def _skips(runs: Sequence[SkippedRun]) -> Iterator[Paragraph]:
    """A reason that begins with the solver's own name is the same reason for each."""
    yield from (Paragraph(f"Not finished: {run.reason.rstrip('.')}.", "yellow") for run in runs if run.failed)
    reasons: dict[str, list[str]] = {}
    for run in (each for each in runs if not each.failed):
        reason = run.reason.removeprefix(f"{run.solver.partition(':')[0]} ").rstrip(".")
        reason = reason.rpartition("cannot take this problem: ")[2]
        reasons.setdefault(reason, []).append(run.solver)
    yield from (Paragraph(f"Skipped {listed(labels, 20)}: {reason}.", "yellow") for reason, labels in reasons.items())


def _ranking(standings: Sequence[Standing], rank: str, figure: Figures) -> Document:
    skips = any(each.skipped for each in standings)
    rows = [
        [
            each.solver,
            f"{each.finished} of {each.files}",
            *([figure(each.skipped)] if skips else []),
            figure(each.wins),
            *(f"{each.share_within(factor):.0%}" for factor in _PROFILE_FACTORS),
            figure.rough(each.relative_time) if each.finished else ABSENT,
        ]
        for each in standings
    ]
    header = [
        "Solver",
        "Finished",
        "Wins",
        *(f"Within {factor}×" for factor in _PROFILE_FACTORS),
        f"{rank.capitalize()} / winner's",
    ]
    header[2:2] = ["Skipped"] * skips
    table = Table("Ranking and performance profile", header, rows)
    first = standings[0]
    if not first.finished:
        return [table]
    summary = (
        f"{first.solver} ranks first: it finished {first.finished} of {counted(first.files, 'problem')}"
        f"{' that it can take' if first.skipped else ''}, "
        f"and the ratio of its {rank} to each winner's has a geometric mean of {figure.rough(first.relative_time)}."
    )
    return [table, Paragraph(summary, "bold")]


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
    outside = any("summary" not in run.set_up for run in runs)
    shorter = ", with the outside solvers' runs on other budgets" if outside else ""
    return Paragraph(
        "Each run is charged for its steps and for the set-up that it needs, from parsed rows onwards. "
        f"Nobody is charged for parsing (all reading took {figure(reading, 2)} s), compiling "
        f"({figure(compiling, 2)} s) or refereeing ({figure(refereeing, 2)} s{shorter}). ± is half the interquartile "
        "range of a run's timings. The gap is the objective above the least, as a share of it. Error is the largest "
        "in any coefficient.",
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
        shared = [parts.pop("summary", None), parts.pop("rows", None)]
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
