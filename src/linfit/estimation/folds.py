"""Refit a group's least squares objective without each of its folds, and say what training rows lack."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linfit.errors import counted, listed, quoted
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.posterior import Posterior
from linfit.estimation.validation import splits
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.constraints import Bounds, renumbered
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.objective import ObjectiveOptions
from linfit.solvers import _registry as registry
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping
from linfit.summary.dataset import GroupData
from linfit.summary.rank import is_singular, under_penalty
from linfit.summary.summary import Summary

_ABSENT = 1e-12  # what rounding leaves of a reference level's share of the weight


class FoldErrors(NamedTuple):
    errors: Floats  # each fold's mean squared error
    settled: bool  # whether every fit converged


class _Refit(NamedTuple):
    centred: Floats
    converged: bool


def held_out_errors(whole: GroupProblem, options: ObjectiveOptions) -> FoldErrors:
    errors = []
    settled = True
    for held_out, training in splits(whole.terms.folds):
        centred, converged = _refit(whole, training, options)
        centre = training.mean[:-1] * whole.terms.intercept
        errors.append(held_out.sse(float(centred[0]), centred[1:], centre) / held_out.weight)
        settled &= converged
    return FoldErrors(np.array(errors), settled)


def _refit(whole: GroupProblem, training: Summary, options: ObjectiveOptions) -> _Refit:
    """More columns may be dependent in a training split. They are dropped, unless a bound makes that matter."""
    intercept = whole.terms.intercept
    width = len(whole.terms.kept)
    penalty = whole.penalty
    lower, upper = Bounds.of(whole.constraints).limits(width)
    droppable = np.ones(width, bool) if not whole.terms.shrunk else penalty.exempt
    if droppable is not None and all(each.bounded_slope is not None for each in whole.constraints):
        droppable = droppable & np.isinf(lower) & np.isinf(upper)
    gone = {each.column for each in under_penalty(training, intercept, droppable)}
    kept = [column for column in range(width) if column not in gone]

    part = training.columns(kept)
    penalty = replace(penalty, exempt=None if penalty.exempt is None else penalty.exempt[kept])
    shift: Floats | float = 0.0
    if options.bayes:
        posterior = Posterior.of(part, intercept, penalty.units_of(part), options.prior_sd, options.noise_sd)
        penalty = replace(penalty, ridge=posterior.ridge)
        shift = posterior.shift
    constraints = renumbered(whole.constraints, kept, width)
    singular = bool(penalty.lasso or constraints) and is_singular(part, intercept)
    problem = QuadraticProblem(part, intercept, penalty, constraints, singular=singular)

    centred = np.append(0.0, np.clip(0.0, lower, upper))
    name = registry.default_for(problem.needs)
    if not problem.size or name is None:  # an objective that no solver takes is refused when it is fitted
        return _Refit(centred, converged=True)
    start = problem.proximal(np.zeros(problem.size), 0)
    solution = drive(problem, registry.find(name)[1](), Stopping(), start)
    centred[[0, *(column + 1 for column in kept)]] = problem.coordinates.centred(solution.w) + shift
    return _Refit(centred, solution.converged)


def unseen_levels(data: GroupData) -> Iterator[Note]:
    """Warn of the levels that occur in only one fold, so that no training row has them when it is held out."""
    if not data.levels:
        return
    means = np.array([fold.mean[:-1] for fold in data.folds.values()])
    occurs = (means != 0) | np.array([fold.factor[:, :-1].any(axis=0) for fold in data.folds.values()])
    indicators = {term[0]: column for column, term in enumerate(data.terms) if len(term) == 1}
    folds_with: dict[object, Mask] = {}
    for column, term in enumerate(data.terms):
        for part in term:
            folds_with[part] = folds_with.get(part, False) | occurs[:, column]

    lonely = []
    for place, levels in data.levels.items():
        columns = [indicators[place, level] for level in levels if (place, level) in indicators]
        for level in levels:
            if len(columns) == len(levels) - 1 and (place, level) not in indicators:  # the reference has what is left
                folds_with[place, level] = 1 - means[:, columns].sum(axis=1) > _ABSENT
            if np.count_nonzero(folds_with.get((place, level), 0)) == 1:
                lonely.append(quoted(data.design.variables[place].label(level)))
    if lonely:
        yield warning(
            f"held-out rows have {counted(len(lonely), 'level')} that their training rows lack: {listed(lonely)}. "
            "They are predicted with no effect of their own, which can raise the held-out error."
        )
