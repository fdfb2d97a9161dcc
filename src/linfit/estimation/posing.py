"""Settle each group's penalty, put its problem in a solver's coordinates, and give it its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from linfit.design.block import Pass
from linfit.design.passes import BlockPlan
from linfit.estimation import likelihood_fit, solving
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.groups import Group
from linfit.estimation.instruments import Instrumentation
from linfit.estimation.terms import KeptTerms
from linfit.estimation.tuning import Tuning, tune
from linfit.estimation.within import Absorption
from linfit.objectives.build import problem_for
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.problem import Problem
from linfit.objectives.row_store import SpillStore
from linfit.options.objective import ObjectiveOptions
from linfit.summary.dataset import Dataset

Result = TypeVar("Result")


@dataclass(frozen=True)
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


def pose(group: Group, options: ObjectiveOptions, textbook: bool, on_rows: bool, threads: int) -> Posed:
    """A likelihood's penalty is provisional until `tuned_on_rows`. With `on_rows`, every gradient reads the rows."""
    problem = GroupProblem.of(group.terms, options)
    tuning = (
        Tuning(likelihood_fit.provisional(problem, options)) if options.likelihood else tune(problem, options, threads)
    )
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
        return solving.load_rows(
            dataset, {label: (_blocks(each), each.problem) for label, each in posed.items()}, spill
        )
    for label, each in posed.items():
        assert isinstance(each.problem, LikelihoodProblem)
        each.problem.take_reducer(partial(_reduce, dataset, label, _blocks(each)))
    return 0.0


def tuned_on_rows(posed: Posed, options: ObjectiveOptions) -> Posed:
    if not isinstance(posed.problem, LikelihoodProblem):
        return posed
    tuning, problem = likelihood_fit.tune(posed.group, posed.problem, options)
    return replace(posed, tuning=tuning, scaled=problem, problem=problem)


def _blocks(posed: Posed) -> BlockPlan:
    folds = list(posed.terms.data.folds)
    return replace(posed.terms.blocks, fold_names=folds if posed.problem.loss.rowwise and len(folds) > 1 else ())


def _reduce(dataset: Dataset, label: str, plan: BlockPlan, block_pass: Pass[Result]) -> Result:
    return dataset.run({label: (plan, block_pass)}, "solving")[label]
