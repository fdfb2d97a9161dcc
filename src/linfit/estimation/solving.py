"""Run one solver on one problem: its rows, its starting point, and its stop rule."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from linfit.design.block import Block
from linfit.design.linear import find_term
from linfit.design.passes import BlockPlan
from linfit.design.selection import Selection
from linfit.errors import LinfitError, UsageError
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.row_store import SpillStore
from linfit.options.solving import SolverOptions
from linfit.reading.source import Progress
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, drive
from linfit.solvers._stopping import Stopping
from linfit.summary.dataset import Dataset


def load_rows(dataset: Dataset, problems: Mapping[str, tuple[BlockPlan, Problem]], spill: SpillStore) -> None:
    """Give each group's problem its encoded rows, in memory or on disk."""
    stores = {label: problem.new_store(spill, dataset.source.threads) for label, (_, problem) in problems.items()}

    def encode(_: Selection, blocks: Iterator[tuple[str, Block]]) -> list[tuple[str, Floats]]:
        return [(label, problems[label][1].encode(block)) for label, block in blocks]

    plans = {label: plan for label, (plan, _) in problems.items()}
    for encoded in dataset.stream(plans, encode, "loading rows", release=True):
        for label, rows in encoded:
            stores[label].append(rows)
    for label, store in stores.items():
        store.seal()
        problems[label][1].take_rows(store)


def starting_point(terms: KeptTerms, problem: Problem, init: object, seed: int, warm: Floats | None = None) -> Floats:
    """Zero, unless --init or `warm` centred coefficients say otherwise. Zero on scaled columns is the target's mean."""
    w: Floats = np.zeros(problem.size)
    if init is None:
        if warm is not None:
            w = problem.coordinates.point(warm)
    elif isinstance(init, str) and init in ("zeros", "random"):
        if init == "random":
            w = np.random.default_rng([seed, 1]).standard_normal(problem.size)
    else:
        values = _starting_values(init, terms.labels)
        w = problem.coordinates.point(terms.basis.line(values if problem.intercept else np.append(0.0, values)))
    return problem.proximal(w, 0)


def stopping_of(options: SolverOptions, max_seconds: float = math.inf) -> Stopping:
    return Stopping(options.stop, options.tol, options.norm, options.max_iter, max_seconds)


def run(
    problem: Problem, choice: SolverChoice, stopping: Stopping, start: Floats, seed: int, progress: Progress
) -> Solution:
    def watch(iteration: int, budget: int, gap: float) -> None:
        progress(f"{choice.name}: iteration {iteration:,}, gap {gap:.1e}", math.nan)

    try:
        return drive(problem, choice.solver, Stopping() if choice.solver.direct else stopping, start, seed, watch)
    except Exception as error:
        if choice.name in registry.built_in() or isinstance(error, LinfitError):
            raise
        raise LinfitError(f"the plug-in solver {choice.name} failed: {error!r}.") from error


def _starting_values(given: Any, names: Sequence[str]) -> Floats:
    """A value for every term in order, or NAME=VALUE for some, the others being 0."""
    if isinstance(given, str):
        named = re.findall(r"\s*(.+?)=([^,=]*)(?:,|$)", given)
        given = dict(named) if named else given.split(",")
    values = np.zeros(len(names))
    try:
        if isinstance(given, Mapping):
            for name, value in given.items():
                values[find_term(name, names)] = float(value)
        else:
            values = np.array([float(value) for value in given])
    except (ValueError, TypeError):
        values[:] = math.nan
    if len(values) != len(names) or not np.isfinite(values).all():
        raise UsageError(f"--init takes zeros, random, NAME=VALUE pairs, or one number for each of {len(names)} terms.")
    return values
