"""The `compare` workflow: race solvers on one reading of the data."""

import math
from dataclasses import dataclass, field
from statistics import median, median_low
from typing import Any

import numpy as np

from linfit.design.design import distinct
from linfit.design.selection import ONLY_GROUP
from linfit.errors import Caution, DataError, LinfitError, UsageError
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.options.flag import as_list
from linfit.options.racing import CompareOptions
from linfit.reading.source import Progress
from linfit.results.model import Record
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, drive
from linfit.solvers._stopping import Stopping
from linfit.solvers._trace import MILESTONES, Point
from linfit.workflows import advice, recording, solving, tuning
from linfit.workflows.case import Case, cases
from linfit.workflows.plot_data import Landscape, landscape
from linfit.workflows.solving import SolverChoice
from linfit.workflows.study import opened

_UNMEASURED = ("iterations", "passes", "seconds", "sse", "log_likelihood", "loss", "gap", "coefficient_error")

Field = list[tuple[str, SolverChoice | str]]  # each label with its solver, or the reason that it has none


@dataclass
class Contest:
    record: Record
    traces: dict[tuple[str, str], list[Point]] = field(default_factory=dict)  # by file and solver
    landscapes: dict[str, Landscape] = field(default_factory=dict)


def compare(
    inputs: list[Any], options: CompareOptions, progress: Progress | None = None, pictures: bool = False
) -> Contest:
    entrants = _field(options)
    entries = [entry for _, entry in entrants if isinstance(entry, SolverChoice)]
    notes = solving.check_flags(options, entries)
    contest = Contest({"runs": [], "problems": [], "notes": notes, "repeat": options.repeat})
    names = [each if isinstance(each, str) else "DataFrame" for each in inputs]
    heats = [(name, [each]) for name, each in zip(distinct(names), inputs, strict=True)]
    errors = []
    for file, parts in heats if options.each else [(", ".join(names), inputs)]:
        try:
            said = _race(contest, file, parts, options, entrants, progress, pictures)
        except DataError as error:
            errors.append(error)
            said = [Caution(error)]
            contest.record["runs"] += [_skipped(file, label, str(error)) for label, _ in entrants]
        notes += [type(note)(f"{file}: {note}") if options.each else note for note in said]
    if not contest.record["problems"]:
        raise errors[0]
    if options.each:
        contest.record["ranking"] = _ranking(contest.record["runs"])
    return contest


def _field(options: CompareOptions) -> Field:
    """The solvers asked for, or else all that take the objective. Only one that was asked for may fail."""
    needs, asked = solving.known_needs(options), as_list(options.solver)
    if asked:
        specifications = [part for each in asked for part in ([each] if ":" in each else each.split(","))]
        entries = [solving.enter(each, options) for each in specifications]
        return list(zip(distinct(entry.label for entry in entries), entries, strict=True))
    found: Field = []
    for name in registry.names():
        try:
            if needs <= registry.find(name)[1].accepts:
                found.append((name, solving.enter(name, options)))
        except LinfitError as error:
            found.append((name, str(error)))
    return found


def _race(
    contest: Contest,
    file: str,
    inputs: list[Any],
    options: CompareOptions,
    entrants: Field,
    progress: Progress | None,
    pictures: bool,
) -> list[str]:
    rowwise = [entry for _, entry in entrants if isinstance(entry, SolverChoice) and entry.needs_rows(options.loss)]
    with opened(inputs, options, bool(rowwise), progress) as study:
        case = cases(study)[ONLY_GROUP]
        assert isinstance(case, Case)
        tuning.settle(case)
        scaled = case.problem()
        problem = case.problem(textbook=True) if options.textbook else scaled
        referee = registry.find(solving.able(problem.needs)[0])[1]()
        if problem.loss.rowwise or any(not entry.objection(problem.needs) for entry in rowwise):
            study.load_rows({ONLY_GROUP: (case.terms, problem)})
        best = scaled.coordinates.centred(
            drive(scaled, referee, Stopping(), scaled.proximal(np.zeros(scaled.size), 0)).w
        )
        runs, paths = [], {}
        for label, entry in entrants:
            reason = entry if isinstance(entry, str) else entry.objection(problem.needs)
            try:
                if reason is not None or isinstance(entry, str):
                    raise LinfitError(reason)
                solutions = [_run(case, problem, entry, options, options.seed + turn) for turn in range(options.repeat)]
            except LinfitError as error:
                if isinstance(error, UsageError | DataError):
                    raise
                runs.append(_skipped(file, label, str(error)))
                continue
            solution, run = _describe(case, problem, entry, solutions, best)
            runs.append({"file": file, "solver": label} | run)
            contest.traces[file, label] = solution.trace.points
            if pictures and solution.trace.path and not entry.solver.direct:
                paths[label] = _drawn(np.array(solution.trace.path), entry.solver.coordinatewise)
    if drawn := landscape(problem, case.labels, problem.coordinates.point(best), paths):
        contest.landscapes[file] = drawn
    contest.record["runs"] += runs
    contest.record["problems"].append(
        {
            "file": file,
            "target": study.design.response.name,
            "rows": case.rows,
            "dropped": case.dropped,
            "loss": options.loss,
            "penalty": {"ridge": case.penalty.ridge, "lasso": case.penalty.lasso},
            "textbook": options.textbook,
            "curvature": recording.shape(case, scaled),
            "reading_seconds": study.seconds,
        }
    )
    return study.notes + case.notes


def _run(case: Case, problem: Problem, entry: SolverChoice, options: CompareOptions, seed: int) -> Solution:
    return solving.run(case, problem, entry, solving.starting_point(case, problem, seed), seed, options.max_seconds)


def _describe(
    case: Case, problem: Problem, entry: SolverChoice, solutions: list[Solution], best: Floats
) -> tuple[Solution, Record]:
    """Of the run with the median iterations; but if any repeat failed, of the median failure."""
    failed = [each for each in solutions if each.status != "converged"]
    ordered = sorted(failed or solutions, key=lambda each: each.iterations)
    solution, first = ordered[(len(ordered) - 1) // 2], int(not problem.intercept)
    values, optimum = (
        case.basis.coefficients(line)[first:] for line in (problem.coordinates.centred(solution.w), best)
    )
    last, slow = solution.trace.points[-1], failed or solution.iterations > advice.SLOW_ITERATIONS
    record = solving.describe(problem, entry, solution) | {
        "iterations": median_low(each.iterations for each in solutions),
        "seconds": median(each.seconds for each in solutions),
        "sse": last.sse,
        "log_likelihood": last.log_likelihood,
        "loss": problem.total_loss(solution.w) if isinstance(problem, RobustProblem) else last.sse,
        "coefficient_error": float(np.abs(values - optimum).max()),
        "coefficients": dict(zip(case.labels, values.tolist(), strict=True)),
        "seconds_to_gap": {name: solution.trace.reached.get(name) for name in MILESTONES},
        "setup_seconds": sum(each.setup_seconds for each in solutions),
        "referee_seconds": sum(each.referee_seconds for each in solutions),
        "explanation": advice.explain(problem, case.labels, entry, solution) if slow else None,
    }
    if len(solutions) > 1:
        measures = {name: [getattr(each, name) for each in solutions] for name in ("iterations", "seconds", "gap")}
        record["repeats"] = {"count": len(solutions), "converged": len(solutions) - len(failed)} | {
            name: {"min": min(found), "median": median(found), "max": max(found)} for name, found in measures.items()
        }
    return solution, record


def _drawn(path: Floats, coordinatewise: bool) -> Floats:
    """A sweep is drawn as its single moves."""
    if not coordinatewise:
        return path
    moved = np.tri(path.shape[1], dtype=bool)
    return np.vstack([path[:1], np.where(moved, path[1:, None], path[:-1, None]).reshape(-1, path.shape[1])])


def _skipped(file: str, label: str, reason: str) -> Record:
    return {
        "file": file,
        "solver": label,
        "status": "skipped",
        "reason": reason,
        **dict.fromkeys(_UNMEASURED),
        "coefficients": {},
    }


def _ranking(runs: list[Record]) -> list[Record]:
    """By files solved, then by the geometric mean of the time as a multiple of each file's fastest."""
    solved = [run for run in runs if run["status"] == "converged"]
    fastest: dict[str, float] = {}
    for run in solved:
        fastest[run["file"]] = min(fastest.get(run["file"], math.inf), run["seconds"])
    rows = []
    for label in dict.fromkeys(run["solver"] for run in runs):
        mine = [run for run in solved if run["solver"] == label]
        ratios = [max(run["seconds"], 1e-9) / max(fastest[run["file"]], 1e-9) for run in mine]
        rows.append(
            {
                "solver": label,
                "converged": len(mine),
                "files": sum(run["solver"] == label for run in runs),
                "wins": ratios.count(1.0),
                "relative_time": math.exp(sum(map(math.log, ratios)) / len(ratios)) if ratios else math.inf,
                "seconds": sum(run["seconds"] for run in mine),
            }
        )
    return sorted(rows, key=lambda row: (-row["converged"], row["relative_time"]))
