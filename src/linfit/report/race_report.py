"""The report of a race, and the list of solvers."""

from collections.abc import Callable, Mapping, Sequence

from linfit.errors import counted
from linfit.report import convergence
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.results.record import Record
from linfit.solvers._trace import MILESTONES, Point

_MOST_MARKS = 7

Traces = Mapping[tuple[str, str], Sequence[Point]]


def report(record: Record, traces: Traces, figure: Figures) -> Document:
    document: Document = []
    for problem in record["problems"]:
        runs = [run for run in record["runs"] if run["file"] == problem["file"]]
        ran = [run for run in runs if run["status"] != "skipped"]
        penalty = "".join(f", {name} {figure(value)}" for name, value in problem["penalty"].items() if value)
        size = f"{counted(problem['rows'].used, 'row')}, {'raw' if problem['textbook'] else 'scaled'} columns"
        document += [Paragraph(f"Race on {problem['file']}: {problem['target']}, {size}{penalty}", "bold cyan")]
        document += [_results(runs, problem["loss"], figure), *_repeats(ran, figure)]
        if "ranking" not in record and ran:
            document += [_coefficients(ran, figure), *_convergence(ran, traces, figure)]
            document += convergence.curvature(problem["curvature"], figure, detailed=True)
        document += _explanations(runs)
    if "ranking" in record:
        rows = [
            [row["solver"], f"{row['converged']} of {row['files']}", figure(row["wins"])]
            + [figure.rough(row[key]) if row["converged"] else ABSENT for key in ("relative_time", "seconds")]
            for row in record["ranking"]
        ]
        document += [
            _timing(record, figure),
            Table("Ranking", ["Solver", "Converged", "Wins", "Time / fastest", "Seconds"], rows),
        ]
        return document
    return [*document, _timing(record, figure)]


def catalogue(solvers: list[Record]) -> Document:
    document: Document = []
    for each in solvers:
        title = each["name"] + "".join(f" (also {alias})" for alias in each["aliases"])
        pairs = [("rule", each["rule"]), *((key, ", ".join(each[key])) for key in ("options", "accepts"))]
        document.append(
            Figures(6).facts(title, *((key, text or None) for key, text in pairs), ("broken", each.get("error")))
        )
    return [
        *document,
        Paragraph("Set options as in --solver sgd:learning_rate=0.1,schedule=decay. g is the gradient."),
    ]


def _results(runs: list[Record], loss: str, figure: Figures) -> Table:
    digits = {"iterations": None, "passes": None, "seconds": 2, "loss": None, "log_likelihood": None}
    digits |= {"gap": 1, "coefficient_error": 1}
    rows = [[run["solver"], run["status"], *(figure(run[key], own) for key, own in digits.items())] for run in runs]
    measures = ["Iter.", "Passes", "Seconds", "SSE" if loss == "squared" else "Loss", "Log-lik.", "Gap", "Error"]
    return Table(None, ["Solver", "Status", *measures], rows, labels=2)


def _repeats(runs: list[Record], figure: Figures) -> Document:
    def spread(found: Record, form: Callable[[float], str]) -> str:
        return f"{form(found['median'])} ({form(found['min'])} to {form(found['max'])})"

    rows = [
        [
            run["solver"],
            f"{found['converged']} of {found['count']}",
            spread(found["iterations"], lambda count: figure(round(count))),
            spread(found["seconds"], lambda seconds: figure(seconds, 2)),
        ]
        for run in runs
        if (found := run.get("repeats"))
    ]
    return [Table("Over seeds: median (range)", ["Solver", "Converged", "Iterations", "Seconds"], rows)] if rows else []


def _coefficients(runs: list[Record], figure: Figures) -> Table:
    """The longer of the two lists runs down the page."""
    names = list(runs[0]["coefficients"])
    table = [[run["solver"], *(figure(run["coefficients"][name]) for name in names)] for run in runs]
    header, *rows = (
        [["Solver", *names], *table] if len(names) <= len(runs) else zip(["Term", *names], *table, strict=True)
    )
    return Table("Coefficients", header, rows)


def _convergence(runs: list[Record], traces: Traces, figure: Figures) -> Document:
    iterative = [run for run in runs if "convergence" in run]
    if not iterative:
        return []
    gaps = {run["solver"]: traces[run["file"], run["solver"]] for run in iterative}
    longest = max(points[-1].iteration for points in gaps.values())
    ladders = (
        [1, 2, 3, 5, 10, 20, 50],
        [1, 3, 10, 30, 100, 300, 1000],
        [10**power for power in range(_MOST_MARKS)],
    )
    marks = [
        mark for mark in next((each for each in ladders if each[-1] * 2 > longest), ladders[-1]) if mark <= longest
    ]

    def gap(points: Sequence[Point], mark: int) -> str:
        return next((figure(point.gap, 2) for point in points if point.iteration >= mark), "")

    by_iteration = [[label, *(gap(points, mark) for mark in marks)] for label, points in gaps.items()]
    by_time = [
        [run["solver"], *(figure(run["seconds_to_gap"][name], 2) for name in MILESTONES)]
        + [convergence.rate(run[key]) for key in ("predicted_rate", "observed_rate")]
        for run in iterative
    ]
    header = ["Solver", *(f"To {name}" for name in MILESTONES), "Predicted rate", "Observed rate"]
    return [
        Table("Gap by iteration", ["Solver", *map(figure, marks)], by_iteration),
        Table("Seconds to reach a gap, and its factor in each iteration", header, by_time),
    ]


def _explanations(runs: list[Record]) -> Document:
    """Runs with the same story share a paragraph."""
    stories: dict[str, list[str]] = {}
    for run in runs:
        if run["status"] != "converged" or run.get("explanation"):
            opening = "slow" if run["status"] == "converged" else f"{run['status']}: {run['reason'].rstrip('.')}"
            stories.setdefault(f"({opening}). {run.get('explanation') or ''}", []).append(run["solver"])
    return [Paragraph(f"{', '.join(labels)} {story}", "yellow") for story, labels in stories.items()]


def _timing(record: Record, figure: Figures) -> Paragraph:
    reading = sum(problem["reading_seconds"] for problem in record["problems"])
    setup, referee = (sum(run.get(key, 0.0) for run in record["runs"]) for key in ("setup_seconds", "referee_seconds"))
    return Paragraph(
        f"Seconds are each solver's own work. Left out: reading {figure(reading, 2)} s, "
        f"compiling {figure(setup, 2)} s, "
        f"refereeing {figure(referee, 2)} s. Full-batch solvers iterate on a summary made in one pass; stochastic ones "
        "read the rows in every epoch. Gap is the loss above the least, as a share of it. Error is the largest in any "
        "coefficient.",
        "dim",
    )
