"""Fit least squares without each fold, with no further pass over the rows, and say what training rows lack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.errors import counted, listed, quoted
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.paths import Curve, Path, PathProblem, Split, splits
from linfit.estimation.posterior import Posterior
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.constraints import Bounds, renumbered
from linfit.objectives.penalty import Penalty
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.objective import ObjectiveOptions
from linfit.reading.threads import in_order
from linfit.solvers import _registry as registry
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping
from linfit.summary.dataset import GroupData
from linfit.summary.rank import is_singular, under_penalty
from linfit.summary.summary import Summary

_THREADED_TERMS = 100
_ABSENT = 1e-12  # what rounding leaves of a reference level's share of the weight


class SummaryPaths:
    """Each training split is standardised on its own rows."""

    def __init__(self, whole: GroupProblem, options: ObjectiveOptions, threads: int) -> None:
        self._whole = whole
        self._options = options
        self._threads = threads
        self._name = options.tuned

    def grid(self, name: str) -> Floats:
        return self._of_all_rows.grid(name)

    def curve(self, penalties: Sequence[Penalty]) -> Curve:
        """Along the tuned penalty's path, or else at the problem's own."""
        whole, name = self._whole, self._name
        terms = whole.terms
        grid = np.array([getattr(each, name or "ridge") for each in penalties])

        def held_out(split: Split) -> tuple[Floats, bool]:
            origin = split.training.mean * terms.intercept
            if name:
                level, (slopes, settled) = origin[-1], self._on(split.training).path(name, grid)
            else:
                centred, settled = _refit(whole, split.training, self._options)
                level, slopes = centred[0], centred[1:, None]
            return split.held_out.sse(float(level), slopes, origin[:-1]) / split.held_out.weight, settled

        path = self._of_all_rows.path(name, grid) if name else Path(np.zeros((0, 1)), settled=True)
        threaded = name and len(terms.kept) >= _THREADED_TERMS
        each_split = splits(terms.folds)
        found = in_order(held_out, each_split, self._threads) if threaded else map(held_out, each_split)
        errors, settled = zip(*found, strict=True)
        return Curve(np.array(errors), path.slopes, path.settled and all(settled))

    @cached_property
    def _of_all_rows(self) -> PathProblem:
        return self._on(self._whole.terms.summary)

    def _on(self, summary: Summary) -> PathProblem:
        return PathProblem(summary, self._whole.terms.intercept, self._whole.penalty, self._whole.constraints)


def _refit(whole: GroupProblem, training: Summary, options: ObjectiveOptions) -> tuple[Floats, bool]:
    """The centred coefficients, and whether they converged. Dependent columns are dropped, unless they have bounds."""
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
        return centred, True
    start = problem.proximal(np.zeros(problem.size), 0)
    solution = drive(problem, registry.find(name)[1](), Stopping(), start)
    centred[[0, *(column + 1 for column in kept)]] = problem.coordinates.centred(solution.w) + shift
    return centred, solution.converged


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
