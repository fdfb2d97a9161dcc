"""Cross-validate least squares from the summaries of its folds, with no further pass over the rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit.errors import Note, counted, listed, quoted, warning
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.posterior import Posterior
from linfit.estimation.solver_choice import default_for
from linfit.numerics.linalg import Floats, Mask, back_substitute, lengths
from linfit.objectives.constraints import Bounds, Constraint, renumbered
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.objective import ObjectiveOptions
from linfit.reading.source import Source
from linfit.reading.threads import in_order
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Stopping, drive
from linfit.summary.dataset import GroupData
from linfit.summary.rank import DEPENDENT, dependences, is_singular, under_penalty
from linfit.summary.summary import Summary

STEPS = 100
LASSO_RANGE = 1e-3
_ABOVE_LARGEST = 1e2  # a ridge's path starts this far above the largest eigenvalue
_BELOW_LEAST = 1e-3
_THREADED_TERMS = 100
_ABSENT = 1e-12  # what rounding leaves of a reference level's share of the weight


class Split(NamedTuple):
    """One fold, and all the others."""

    held_out: Summary
    training: Summary


class Curve(NamedTuple):
    """What cross-validation finds at each of some penalties, which are the last axis. It may end before they do."""

    errors: Floats  # of each fold's rows; NaN if the other rows have no fit
    slopes: Floats  # of the fit to all rows
    settled: bool  # whether every fit converged


def splits(folds: Sequence[Summary], others: Sequence[Summary] = ()) -> Iterator[Split]:
    """Hold out each fold in turn. Each half of the folds shares one merge of the other half.

    Subtracting a fold from the whole would be quicker, but cancels where one row dominates.
    """
    if len(folds) == 1:
        yield Split(folds[0], Summary.merged(others))
        return
    middle = len(folds) // 2
    yield from splits(folds[:middle], [Summary.merged([*others, *folds[middle:]])])
    yield from splits(folds[middle:], [Summary.merged([*others, *folds[:middle]])])


def strongest_pull(pulls: Floats, lower: Floats, upper: Floats) -> float:
    """The least lasso that holds slopes at zero against these pulls, or 1 if any would. A bound at zero needs none."""
    return float(np.abs(pulls[np.where(pulls > 0, upper, lower) != 0]).max(initial=0)) or 1.0


class Path(NamedTuple):
    slopes: Floats  # a column for each penalty
    settled: bool  # whether every fit met its optimality conditions


class _Partialled(NamedTuple):
    """The penalised columns and the target, less their least squares fits by the unpenalised columns."""

    rows: Floats
    fits: Floats  # the coefficients of those fits, a column for each


class _Components(NamedTuple):
    """The singular value decomposition of the partialled columns in the penalty's units."""

    values: Floats
    directions: Floats  # a column for each value
    target: Floats  # its coordinate along each component


class PathProblem:
    """One summary's objective, in the columns' own units, with the strength of its "lasso" or "ridge" left open."""

    def __init__(
        self, summary: Summary, intercept: bool, penalty: Penalty, constraints: Sequence[Constraint] = ()
    ) -> None:
        lower, upper = Bounds.of(constraints).limits(len(summary.mean) - 1)
        self._weight = summary.weight
        self._penalty = penalty
        self._lower = lower
        self._upper = upper
        self._units = penalty.units_of(summary)
        self._bounded = np.isfinite(lower) | np.isfinite(upper)
        deviation = summary.deviation
        self._raw_sizes = np.hypot(summary.mean, deviation)

        # A training split can have constant or dependent columns that the whole data lacks. Their slopes stay zero.
        rows = np.array(summary.factor if intercept else summary.about(0 * summary.mean), order="F")
        rows /= math.sqrt(summary.weight)
        if intercept:
            rows[:, deviation <= DEPENDENT * np.abs(summary.mean)] = 0
        free = np.flatnonzero((self._units == 0) & ~self._bounded & rows[:, :-1].any(axis=0))
        if len(free):
            dependent = [each.column for each in dependences(summary.columns(free.tolist()), intercept)]
            rows[:, free[dependent]] = 0
            free = np.delete(free, dependent)
        self._rows = rows
        self._free = free
        self._penalised = np.flatnonzero(self._units)

    def largest_lasso(self) -> float:
        rows, places = self._partialled().rows, self._penalised
        return strongest_pull(
            rows[:, -1] @ rows[:, :-1] / self._units[places], self._lower[places], self._upper[places]
        )

    def grid(self, name: str) -> Floats:
        """A lasso's starts where all slopes are zero, as in scikit-learn. A ridge's spans the spectrum."""
        if name == "lasso":
            return self.largest_lasso() * np.geomspace(1, LASSO_RANGE, STEPS)
        eigenvalues = [each for each in (self._weight * self._ridge_parts[0].values ** 2).tolist() if each] or [1.0]
        return np.geomspace(eigenvalues[0] * _ABOVE_LARGEST, eigenvalues[-1] * _BELOW_LEAST, STEPS)

    def path(self, name: str, grid: Floats) -> Path:
        if name == "lasso" or self._penalty.lasso or self._bounded.any():
            return self._by_active_set(name, grid)
        (values, directions, target), fits = self._ridge_parts
        shrunk = (values * target)[:, None] / (values[:, None] ** 2 + grid / self._weight)
        penalised = directions @ shrunk / self._units[self._penalised, None]
        slopes = np.zeros((len(self._units), len(grid)))
        slopes[self._penalised] = penalised
        slopes[self._free] = fits[:, -1:] - fits[:, :-1] @ penalised
        return Path(slopes, settled=True)

    def _by_active_set(self, name: str, grid: Floats) -> Path:
        """Each fit starts from the point and the factorisation of the one before."""
        from linfit.numerics.lasso import ActiveSet

        ridge = self._penalty.with_strength(name, grid[0]).ridge / self._weight * self._units**2
        start = np.zeros(len(self._units))
        search = ActiveSet(self._rows[:, :-1], self._rows[:, -1], ridge, self._lower, self._upper, start)
        slopes = np.zeros((len(self._units), len(grid)), order="F")
        settled = True
        for step, strength in enumerate(grid.tolist()):
            if name == "ridge" and step:
                search.scale_ridge(strength / grid[step - 1])
            minimum = search.minimise(self._penalty.with_strength(name, strength).lasso * self._units)
            slopes[:, step] = minimum.w
            settled &= minimum.settled
        return Path(slopes, settled)

    def _partialled(self) -> _Partialled:
        rows = self._rows[:, np.append(self._penalised, -1)]
        if not len(self._free):
            return _Partialled(rows, np.zeros((0, rows.shape[1])))
        basis, upper = np.linalg.qr(self._rows[:, self._free])
        along = basis.T @ rows
        return _Partialled(rows - basis @ along, back_substitute(upper, along))

    @cached_property
    def _ridge_parts(self) -> tuple[_Components, Floats]:
        """The components, and the partialling's fits.

        Rank is judged on columns of one size, where rounding cannot be mistaken for a column in small units.
        """
        rows, fits = self._partialled()
        sizes = lengths(self._rows)[self._penalised]
        units = self._units[self._penalised]
        sizes = np.where(sizes > 0, sizes, units)
        rows[:, :-1] /= sizes
        directions, values, left = np.linalg.svd(rows[:, :-1].T, full_matrices=False)
        raw_sizes = np.where(rows[:, :-1].any(axis=0), self._raw_sizes[self._penalised], 0) / sizes
        real = values > DEPENDENT * np.maximum(raw_sizes @ np.abs(directions), 1)
        components = _Components(values[real], directions[:, real], left[real] @ rows[:, -1])
        stretch = sizes / units
        if np.allclose(stretch, 1, rtol=1e-14, atol=0):
            return components, fits
        # The small singular values keep their digits only if the long rows come first.
        order = np.argsort(-stretch)
        stretched = (components.directions * components.values * stretch[:, None])[order]
        directions, values, left = np.linalg.svd(stretched, full_matrices=False)
        return _Components(values, directions[np.argsort(order)], left @ components.target), fits


class SummaryPaths:
    """Each training split is standardised on its own rows."""

    def __init__(self, whole: GroupProblem, options: ObjectiveOptions, source: Source) -> None:
        self._whole = whole
        self._options = options
        self._source = source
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
        found = in_order(held_out, each_split, self._source.threads) if threaded else map(held_out, each_split)
        errors, settled = [], path.settled
        for own, converged in found:
            errors.append(own)
            settled &= converged
            self._source.progress("cross-validating", len(errors) / len(terms.folds))
        return Curve(np.array(errors), path.slopes, settled)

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
    found, converged = minimum(problem)
    centred[[0, *(column + 1 for column in kept)]] = found + shift
    return centred, converged


def minimum(problem: Problem) -> tuple[Floats, bool]:
    """The centred coefficients by the default solver, and whether it converged."""
    w = problem.proximal(np.zeros(problem.size), 0)
    if not problem.size:
        return problem.coordinates.centred(w), True
    solution = drive(problem, registry.find(default_for(problem.needs))[1](), Stopping(), w)
    return problem.coordinates.centred(solution.w), solution.converged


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
