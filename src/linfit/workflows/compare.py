"""The `compare` workflow: race solvers on one reading of the data."""

import math
from dataclasses import dataclass, field
from statistics import median, median_low
from time import perf_counter
from typing import Any

import numpy as np

from linfit.design.design import ONLY_GROUP, distinct
from linfit.errors import DataError, LinfitError, UsageError
from linfit.estimation import solver_choice, solving
from linfit.estimation.group_fit import Posed
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.terms import KeptTerms
from linfit.estimation.tuning import tune
from linfit.inference import advice, curvature
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.options.flag import as_list
from linfit.options.racing import CompareOptions
from linfit.reading.source import Progress
from linfit.results.record import Record, to_record
from linfit.results.run import RunSummary
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, drive
from linfit.solvers._stopping import Stopping
from linfit.solvers._trace import MILESTONES, Point
from linfit.workflows.loading import loaded, needs_of, roles_of
from linfit.workflows.plot_data import Landscape, landscape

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
    notes = solver_choice.check_flags(options, entries)
    contest = Contest({"runs": [], "problems": [], "notes": notes, "repeat": options.repeat})
    names = [each if isinstance(each, str) else "DataFrame" for each in inputs]
    heats = [(name, [each]) for name, each in zip(distinct(names), inputs, strict=True)]
    errors = []
    for file, parts in heats if options.each else [(", ".join(names), inputs)]:
        try:
            said = _race(contest, file, parts, options, entrants, progress, pictures)
        except DataError as error:
            errors.append(error)
            said = [warning(str(error))]
            contest.record["runs"] += [_skipped(file, label, str(error)) for label, _ in entrants]
        notes += [note.about(file) if options.each else note for note in said]
    if not contest.record["problems"]:
        raise errors[0]
    if options.each:
        contest.record["ranking"] = _ranking(contest.record["runs"])
    return contest


def _field(options: CompareOptions) -> Field:
    """The solvers asked for, or else all that take the objective. Only one that was asked for may fail."""
    needs, asked = solver_choice.known_needs(options), as_list(options.solver)
    if asked:
        specifications = [part for each in asked for part in ([each] if ":" in each else each.split(","))]
        entries = [SolverChoice.of(each, options) for each in specifications]
        return list(zip(distinct(entry.label for entry in entries), entries, strict=True))
    found: Field = []
    for name in registry.names():
        try:
            if needs <= registry.find(name)[1].accepts:
                found.append((name, SolverChoice.of(name, options)))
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
) -> list[Note]:
    rowwise = [entry for _, entry in entrants if isinstance(entry, SolverChoice) and entry.needs_rows(options)]
    began = perf_counter()
    with loaded(inputs, options, roles_of(options), needs_of(options, bool(rowwise)), progress) as data:
        reading_seconds = perf_counter() - began
        case = data.groups[ONLY_GROUP]
        posed = Posed.of(tune(GroupProblem.of(case, options), options, data.dataset.source.threads), options.textbook)
        scaled, problem = posed.scaled, posed.problem
        referee = registry.find(solver_choice.able(problem.needs)[0])[1]()
        if problem.loss.rowwise or any(not entry.objection(problem.needs) for entry in rowwise):
            began = perf_counter()
            solving.load_rows(data.dataset, {ONLY_GROUP: (case.blocks, problem)}, data.spill)
            reading_seconds += perf_counter() - began
        best = scaled.coordinates.centred(
            drive(scaled, referee, Stopping(), scaled.proximal(np.zeros(scaled.size), 0)).w
        )
        runs, paths = [], {}
        for label, entry in entrants:
            reason = entry if isinstance(entry, str) else entry.objection(problem.needs)
            try:
                if reason is not None or isinstance(entry, str):
                    raise LinfitError(reason)
                solutions = [
                    _run(case, problem, entry, options, options.seed + turn, data.dataset.source.progress)
                    for turn in range(options.repeat)
                ]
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
            "target": data.dataset.design.response.name,
            "rows": case.data.rows,
            "dropped": case.dropped,
            "loss": options.loss,
            "penalty": {"ridge": posed.group.penalty.ridge, "lasso": posed.group.penalty.lasso},
            "textbook": options.textbook,
            "curvature": curvature.describe(case, scaled),
            "reading_seconds": reading_seconds,
        }
    )
    return [*data.dataset.notes, *case.notes(), *posed.tuning.notes]


def _run(
    case: KeptTerms, problem: Problem, entry: SolverChoice, options: CompareOptions, seed: int, progress: Progress
) -> Solution:
    start = solving.starting_point(case, problem, options.init, seed)
    return solving.run(problem, entry, solving.stopping_of(options, options.max_seconds), start, seed, progress)


def _describe(
    case: KeptTerms, problem: Problem, entry: SolverChoice, solutions: list[Solution], best: Floats
) -> tuple[Solution, Record]:
    """Of the run with the median iterations; but if any repeat failed, of the median failure."""
    failed = [each for each in solutions if each.status != "converged"]
    ordered = sorted(failed or solutions, key=lambda each: each.iterations)
    solution, first = ordered[(len(ordered) - 1) // 2], int(not problem.intercept)
    values, optimum = (
        case.basis.coefficients(line)[first:] for line in (problem.coordinates.centred(solution.w), best)
    )
    last, slow = solution.trace.points[-1], failed or solution.iterations > advice.SLOW_ITERATIONS
    record = to_record(RunSummary.of(problem, entry.solver, solution)) | {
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
