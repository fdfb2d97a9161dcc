"""Settle each group's penalty, put its problem in a solver's coordinates, and give it its rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, TypeVar

from linfit.design.blocks import Block, BlockPlan, Pass
from linfit.design.selection import Selection
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.groups import Group
from linfit.estimation.terms import KeptTerms
from linfit.estimation.tuning import Tuning, tune
from linfit.numerics.linalg import Floats
from linfit.objectives.build import problem_for
from linfit.objectives.problem import Problem, has_likelihood
from linfit.objectives.row_store import SpillStore
from linfit.options.objective import ObjectiveOptions
from linfit.reading.source import Progress, Source
from linfit.summary.dataset import Dataset

if TYPE_CHECKING:
    from linfit.estimation.absorption.within import Absorption
    from linfit.estimation.instruments import Instrumentation


Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Posed:
    """A tuned problem, ready for a solver. `scaled` is on scaled columns, even if --textbook leaves `problem` raw."""

    tuning: Tuning
    scaled: Problem
    problem: Problem
    absorption: Absorption | None
    instrumentation: Instrumentation | None

    @property
    def group(self) -> GroupProblem:
        return self.tuning.problem

    @property
    def terms(self) -> KeptTerms:
        return self.tuning.problem.terms


def pose(group: Group, options: ObjectiveOptions, textbook: bool, on_rows: bool, source: Source) -> Posed:
    """A likelihood's penalty is provisional until `tuned_on_rows`. With `on_rows`, every gradient reads the rows."""
    problem = GroupProblem.of(group.terms, options)
    if group.absorption is not None:
        problem = replace(problem, loss=problem.loss.with_shape(group.absorption.shape))
    if options.likelihood:
        from linfit.estimation import likelihood_fit

        tuning = Tuning(likelihood_fit.provisional(problem, options))
    else:
        tuning = tune(problem, options, source)
    problem = tuning.problem
    scaled = own = problem.for_solver()
    if textbook or on_rows:
        terms = group.terms
        own = problem_for(
            problem.loss,
            terms.summary,
            terms.intercept,
            problem.penalty,
            problem.constraints,
            textbook,
            terms.singular,
            on_rows,
        )
    return Posed(tuning, own if own.loss.rowwise else scaled, own, group.absorption, group.instrumentation)


def give_rows(dataset: Dataset, posed: Mapping[str, Posed], spill: SpillStore, remote: bool) -> float:
    """Returns the seconds that storing them took. With `remote`, none are stored: each pass is a map and merge."""
    if not remote:
        return load_rows(dataset, {label: (_blocks(each), each.problem) for label, each in posed.items()}, spill)
    for label, each in posed.items():
        assert has_likelihood(each.problem)
        each.problem.take_reducer(partial(_reduce, dataset, label, _blocks(each)))
    return 0.0


def tuned_on_rows(posed: Posed, options: ObjectiveOptions, progress: Progress) -> Posed:
    if not has_likelihood(posed.problem):
        return posed
    from linfit.estimation import likelihood_fit

    tuning, problem = likelihood_fit.tune(posed.group, posed.problem, options, posed.absorption is not None, progress)
    return replace(posed, tuning=tuning, scaled=problem, problem=problem)


def _blocks(posed: Posed) -> BlockPlan:
    folds = list(posed.terms.data.folds)
    return replace(posed.terms.blocks, fold_names=folds if posed.problem.loss.rowwise and len(folds) > 1 else ())


def _reduce(dataset: Dataset, label: str, plan: BlockPlan, block_pass: Pass[Result]) -> Result:
    return dataset.run({label: (plan, block_pass)}, "solving")[label]


def load_rows(dataset: Dataset, problems: Mapping[str, tuple[BlockPlan, Problem]], spill: SpillStore) -> float:
    """Give each group's problem its encoded rows, in memory or on disk. Returns the seconds spent, parsing aside."""
    stores = {label: problem.new_store(spill, dataset.source.threads) for label, (_, problem) in problems.items()}

    def encode(_: Selection, blocks: Iterator[tuple[str, Block]]) -> tuple[list[tuple[str, Floats]], float]:
        began = thread_time()
        encoded = [(label, problems[label][1].encode(_as_solved(block))) for label, block in blocks]
        return encoded, thread_time() - began

    seconds = 0.0
    plans = {label: plan for label, (plan, _) in problems.items()}
    for encoded, encoding_seconds in dataset.stream(plans, encode, "loading rows", release=not dataset.design.absorbed):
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
