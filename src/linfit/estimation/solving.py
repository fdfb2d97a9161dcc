"""Run one solver on one problem: its rows, its starting point, and its stop rule."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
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


def load_rows(dataset: Dataset, problems: Mapping[str, tuple[BlockPlan, Problem]], spill: SpillStore) -> float:
    """Give each group's problem its encoded rows, in memory or on disk. Returns the seconds spent, parsing aside."""
    stores = {label: problem.new_store(spill, dataset.source.threads) for label, (_, problem) in problems.items()}

    def encode(_: Selection, blocks: Iterator[tuple[str, Block]]) -> tuple[list[tuple[str, Floats]], float]:
        began = perf_counter()
        encoded = [(label, problems[label][1].encode(_as_solved(block))) for label, block in blocks]
        return encoded, perf_counter() - began

    seconds = 0.0
    plans = {label: plan for label, (plan, _) in problems.items()}
    for encoded, encoding_seconds in dataset.stream(plans, encode, "loading rows", release=True):
        began = perf_counter()
        for label, rows in encoded:
            stores[label].append(rows)
        seconds += encoding_seconds + perf_counter() - began
    began = perf_counter()
    for label, store in stores.items():
        store.seal()
        problems[label][1].take_rows(store)
    return seconds + perf_counter() - began


def _as_solved(block: Block) -> Block:
    return block if block.projected is None else replace(block, x=block.projected)


def starting_point(terms: KeptTerms, problem: Problem, init: object, seed: int) -> Floats:
    """Zero, unless --init says otherwise. Zero on scaled columns is the target's mean."""
    w: Floats = np.zeros(problem.size)
    word = init if isinstance(init, str) else None
    if word == "random":
        w = np.random.default_rng([seed, 1]).standard_normal(problem.size)
    elif init is not None and word != "zeros":
        values = _starting_values(init, terms.labels)
        w = problem.coordinates.point(terms.basis.line(values if problem.intercept else np.append(0.0, values)))
    return problem.proximal(w, 0)


def stopping_of(options: SolverOptions, max_seconds: float = math.inf) -> Stopping:
    return Stopping(options.stop, options.tol, options.norm, options.max_iter, max_seconds)


def run(
    problem: Problem,
    choice: SolverChoice,
    stopping: Stopping,
    start: Floats,
    seed: int,
    progress: Progress,
    kept_steps: int = 0,
) -> Solution:
    def watch(iteration: int, budget: int, gap: float) -> None:
        progress(f"{choice.name}: iteration {iteration:,}, gap {gap:.1e}", math.nan)

    if choice.solver.direct:
        stopping = Stopping(finish_gap=stopping.finish_gap)
    try:
        return drive(problem, choice.solver, stopping, start, seed, watch, kept_steps)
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
