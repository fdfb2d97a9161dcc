"""Choose solvers from the options, and run one on a case."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from linfit.errors import LinfitError, UsageError, listed
from linfit.estimation.equations import starting_values
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.fitting import Settings
from linfit.options.flag import spelled
from linfit.results.model import Record
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, drive
from linfit.solvers._solver import Solver
from linfit.solvers._stopping import Stopping
from linfit.workflows.case import Case

_SHARED = ("learning_rate", "schedule", "momentum", "batch_size")
_WORDS = {
    "lasso": "a lasso",
    "ridge": "a ridge",
    "bounds": "bounds",
    "constraints": "constraints on several terms or on the intercept",
}


@dataclass(frozen=True)
class SolverChoice:
    """A solver as it was asked for."""

    label: str
    name: str
    solver: Solver

    def needs_rows(self, loss: str) -> bool:
        return self.solver.stochastic or loss != "squared"

    def objection(self, needs: frozenset[str]) -> str | None:
        """Why it cannot take an objective."""
        lacking = needs - self.solver.accepts
        if not lacking and self.solver.stochastic and needs & {"lasso", "bounds"}:
            return f"{self.name} takes a lasso or bounds only without a batch size"
        if not lacking:
            return None
        words = listed(_WORDS.get(each, f"{each} loss") for each in sorted(lacking))
        return f"{self.name} cannot take {words}; use {' or '.join(able(needs))}"


def able(needs: frozenset[str]) -> list[str]:
    names = registry.accepting(needs)
    if not names:
        raise UsageError("no solver takes a lasso with constraints on several terms. Use --ridge, or simple bounds.")
    return names


def known_needs(settings: Settings) -> frozenset[str]:
    """As much of `Problem.needs` as the options show."""
    present = {"ridge": settings.strength("ridge") or settings.bayes, "lasso": settings.strength("lasso")}
    return frozenset(
        [settings.loss, *(name for name, on in (present | {"bounds": settings.nonnegative}).items() if on)]
    )


def enter(specification: str, settings: Settings) -> SolverChoice:
    shared = {name: value for name in _SHARED if (value := getattr(settings, name)) is not None}
    name, solver = registry.build(specification, shared)
    return SolverChoice(name + "".join(specification.partition(":")[1:]), name, solver)


def check_flags(settings: Settings, entries: list[SolverChoice]) -> list[str]:
    """Refuse a solver's option that none of these has. Return notes on other flags that change nothing."""
    for option in _SHARED:
        if settings.given(option) and not any(option in registry.options_of(type(each.solver)) for each in entries):
            others = [name for name, kind in registry.built_in().items() if option in registry.options_of(kind)]
            names = listed(dict.fromkeys(each.name for each in entries))
            raise UsageError(f"{spelled(option)} is no option of {names}. It is one of {listed(others)}; see --solver.")
    random = (
        settings.fold_count
        or settings.init == "random"
        or any(each.solver.stochastic or each.name not in registry.built_in() for each in entries)
    )
    idle = {
        "no solver here iterates": all(each.solver.direct for each in entries)
        and settings.given("max_iter", "tol", "stop", "norm", "init"),
        "there is no penalty": not settings.shrunk and settings.given("no_standardize", "unpenalized"),
        "nothing here is random": not random and settings.given("seed"),
        "no solver here keeps rows": not any(each.needs_rows(settings.loss) for each in entries)
        and settings.given("memory"),
    }
    return [f"{listed(flags)} had no effect: {why}." for why, flags in idle.items() if flags]


def starting_point(case: Case, problem: Problem, seed: int, warm: Floats | None = None) -> Floats:
    """Zero, unless --init or a `warm` line says otherwise. Zero on scaled columns is the target's mean."""
    init = case.study.settings.init
    w: Floats = np.zeros(problem.size)
    if init is None:
        w = w if warm is None else problem.coordinates.point(warm)
    elif isinstance(init, str) and init in ("zeros", "random"):
        w = w if init == "zeros" else np.random.default_rng([seed, 1]).standard_normal(problem.size)
    else:
        values = starting_values(init, case.labels)
        w = problem.coordinates.point(case.basis.line(values if problem.intercept else np.append(0.0, values)))
    return problem.proximal(w, 0)


def run(
    case: Case, problem: Problem, entry: SolverChoice, start: Floats, seed: int, max_seconds: float = math.inf
) -> Solution:
    settings, progress = case.study.settings, case.study.source.progress
    stopping = Stopping(settings.stop, settings.tol, settings.norm, settings.max_iter, max_seconds)

    def watch(iteration: int, budget: int, gap: float) -> None:
        progress(f"{entry.name}: iteration {iteration:,}, gap {gap:.1e}", math.nan)

    try:
        return drive(problem, entry.solver, Stopping() if entry.solver.direct else stopping, start, seed, watch)
    except Exception as error:
        if entry.name in registry.built_in() or isinstance(error, LinfitError):
            raise
        raise LinfitError(f"the plug-in solver {entry.name} failed: {error!r}.") from error


def describe(problem: Problem, entry: SolverChoice, solution: Solution) -> Record:
    """What `fit` and `compare` both say of a run."""
    solver = entry.solver
    record: Record = {
        "status": solution.status,
        "reason": solution.reason,
        "iterations": solution.iterations,
        "passes": 1 + solution.passes,
        "seconds": solution.seconds,
        "gap": solution.gap,
        "options": {key: value for key, value in asdict(solver).items() if value is not None},
    }
    if solver.direct:
        return record
    return record | {
        "stochastic": solver.stochastic,
        "learning_rate": solution.trace.points[min(1, len(solution.trace.points) - 1)].learning_rate,
        "stable_learning_rate": solver.stable_rate(problem),
        "predicted_rate": solver.predicted_rate(problem),
        "observed_rate": solution.trace.observed_rate,
        "convergence": [point._asdict() for point in solution.trace.spaced()],
    }
