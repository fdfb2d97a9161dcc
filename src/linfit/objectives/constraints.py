"""Linear constraints on coefficients, and exact least squares under them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linfit.errors import DataError, listed, quoted
from linfit.numerics.linalg import EPSILON, Floats, Integers, Mask, back_substitute, lengths, triangle
from linfit.objectives.coordinates import Coordinates

_SPILL = 1e-4  # times SLACK: the share of the largest coordinate that rounding may move to the others
SLACK = 1e-9  # a constraint binds, or counts as met, within this share of the sizes of its two sides


@dataclass(frozen=True, eq=False)
class Constraint:
    """weights·[intercept, slopes] (sense) bound, in the columns' own units.

    The weights begin at the coefficient `first`, and are zero elsewhere, so that a bound need hold only one.
    """

    text: str
    weights: Floats
    sense: Literal["<=", ">=", "="]
    bound: float
    first: int = 0

    @property
    def places(self) -> Integers:
        """Of the coefficients that it concerns, where 0 is the intercept's."""
        return self.first + np.flatnonzero(self.weights)

    @property
    def bounded_slope(self) -> int | None:
        """The index of the one slope that it limits, if it is that simple."""
        used = self.places
        return int(used[0]) - 1 if len(used) == 1 and used[0] else None

    @property
    def signs(self) -> tuple[float, ...]:
        """The factors that turn it into one or two `>=` rows."""
        return {">=": (1.0,), "<=": (-1.0,), "=": (1.0, -1.0)}[self.sense]


def renumbered(constraints: Sequence[Constraint], kept: Sequence[int], width: int) -> list[Constraint]:
    """The constraints on the kept slopes, which ascend. A constraint on dropped slopes alone is left out."""
    stays = np.zeros(width + 1, bool)
    stays[[0, *(slope + 1 for slope in kept)]] = True
    places = stays.cumsum() - stays
    found = (
        replace(each, weights=each.weights[stays[each.first :][: len(each.weights)]], first=int(places[each.first]))
        for each in constraints
    )
    return [each for each in found if each.weights.any()]


@dataclass(frozen=True, eq=False)
class Bounds:
    """The constraints on single slopes, in the columns' own units. An equality is two bounds."""

    constraints: Sequence[Constraint]
    owners: Integers  # the constraint that each comes from
    slopes: Integers
    weights: Floats  # of the slope in its constraint
    edges: Floats
    from_below: Mask

    @classmethod
    def of(cls, constraints: Sequence[Constraint]) -> "Bounds":
        found = [
            (owner, slope, each.weights[slope + 1 - each.first], each.bound, sign)
            for owner, each in enumerate(constraints)
            if (slope := each.bounded_slope) is not None
            for sign in each.signs
        ]
        owners, slopes, weights, bounds, signs = np.array(found).reshape(-1, 5).T
        return cls(constraints, owners.astype(int), slopes.astype(int), weights, bounds / weights, signs * weights > 0)

    def limits(self, width: int) -> tuple[Floats, Floats]:
        """The least and the greatest value of each slope."""
        lower = np.full(width, -np.inf)
        upper = np.full(width, np.inf)
        np.maximum.at(lower, self.slopes[self.from_below], self.edges[self.from_below])
        np.minimum.at(upper, self.slopes[~self.from_below], self.edges[~self.from_below])
        return lower, upper

    def check_feasible(self, width: int) -> None:
        lower, upper = self.limits(width)
        for slope in np.flatnonzero(lower - upper > SLACK * (np.abs(lower) + np.abs(upper)))[:1]:
            tightest = (self.slopes == slope) & (self.edges == np.where(self.from_below, lower[slope], upper[slope]))
            raise _infeasible(self.constraints[owner] for owner in self.owners[tightest])


@dataclass(frozen=True, eq=False)
class Region:
    """The set rows·w ≥ floors. Each row comes from the constraint `owners` names, times `signs`."""

    constraints: Sequence[Constraint]
    rows: Floats
    floors: Floats
    owners: list[int]
    signs: list[float]

    @classmethod
    def of(cls, constraints: Sequence[Constraint], coordinates: Coordinates) -> "Region":
        """Restate constraints on the coefficients for a solver's point w."""
        pairs = [(index, sign) for index, each in enumerate(constraints) for sign in each.signs]
        weights = np.zeros((len(pairs), len(coordinates.scale) + 1))
        for row, (index, sign) in zip(weights, pairs, strict=True):
            each = constraints[index]
            row[each.first : each.first + len(each.weights)] = sign * each.weights
        bounds = np.array([sign * constraints[index].bound for index, sign in pairs])
        owners = [index for index, _ in pairs]
        signs = [sign for _, sign in pairs]
        rows, constants = coordinates.linear_forms(weights)
        return cls(constraints, rows, bounds - constants, owners, signs)

    def slack(self, w: Floats) -> Floats:
        """How far inside each row w lies, relative to the numbers involved."""
        rounding = _SPILL * lengths(self.rows, axis=1) * (np.abs(w).max(initial=0) + 1e-3)
        size = np.abs(self.rows) @ np.abs(w) + np.abs(self.floors) + rounding
        result: Floats = (self.rows @ w - self.floors) / size
        return result

    def holds(self, w: Floats) -> bool:
        return bool(self.slack(w).min() >= -SLACK)

    def check_feasible(self) -> None:
        width = self.rows.shape[1]
        self.least_squares(np.eye(width), np.zeros(width))

    def least_squares(self, upper: Floats, target: Floats) -> Floats:
        """Minimise |upper·w − target| in the region.

        With z = upper·w − target this is a least distance problem, whose dual is a non-negative least
        squares problem (Lawson and Hanson). That finds the binding rows; w is then solved on them alone.
        """
        from scipy.optimize import nnls

        free = back_substitute(upper, target)
        rows = back_substitute(upper, self.rows.T, transposed=True).T
        size = lengths(rows, axis=1)
        rows = rows / size[:, None]
        floors = (self.floors - self.rows @ free) / size
        if floors.max() <= 0:
            return free
        system = np.vstack([rows.T, floors / floors.max()])
        binding = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(floors) + 100)[0] > 0
        w = self._on_face(upper, target, np.flatnonzero(binding).tolist())
        if not self.holds(w):
            raise _infeasible(self.constraints[self.owners[row]] for row in np.flatnonzero(binding))
        return w

    def directions(self, binding: Sequence[int]) -> Floats:
        """An orthonormal basis of the moves that keep these rows' values."""
        rows = self.rows[list(binding)]
        _, values, vectors = np.linalg.svd(rows / lengths(rows, axis=1)[:, None])
        return vectors[np.count_nonzero(values > 100 * EPSILON * values[0]) :].T

    def pressures(self, w: Floats, gradient: Floats, upper: Floats | None) -> Floats:
        """Multipliers μ ≥ 0 on the binding rows that bring rowsᵀμ nearest to the gradient."""
        from scipy.optimize import nnls

        binding = self.slack(w) <= SLACK
        found = np.zeros(len(self.rows))
        if binding.any():
            system = np.column_stack([self.rows[binding].T, gradient])
            if upper is not None:
                system = back_substitute(upper, system, transposed=True)
            size = lengths(system[:, :-1])
            found[binding] = nnls(system[:, :-1] / size, system[:, -1], maxiter=50 * len(size) + 100)[0] / size
        return found

    def _on_face(self, upper: Floats, target: Floats, binding: list[int]) -> Floats:
        size = lengths(self.rows[binding], axis=1)
        w: Floats = np.linalg.lstsq(self.rows[binding] / size[:, None], self.floors[binding] / size)[0]
        moves = self.directions(binding)
        width = moves.shape[1]
        factor = triangle(np.column_stack([upper @ moves, target - upper @ w]))
        return w + moves @ back_substitute(factor[:width, :width], factor[:width, width])


def _infeasible(constraints: Iterable[Constraint]) -> DataError:
    texts = listed(dict.fromkeys(quoted(each.text) for each in constraints))
    return DataError(f"no coefficients satisfy {texts} together. Relax or remove one of them.")
