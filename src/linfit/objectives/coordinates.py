"""The change of variables between a solver's point and the coefficients in the columns' own units."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A point w fits (y − target_origin)/target_scale by w·[1, (x − origin)/scale]; the 1 is only for an intercept.

    Centred coefficients are [level, slopes] in the columns' own units, and fit y by level + (x − centre)·slopes.
    """

    intercept: bool
    centre: Floats
    origin: Floats
    scale: Floats
    target_origin: float
    target_scale: float

    @property
    def slope_units(self) -> Floats:
        """The slope that a coordinate of 1 stands for."""
        return self.target_scale / self.scale

    def centred(self, w: Floats) -> Floats:
        """The centred coefficients of a point."""
        found = self.centred_change(w) + 0.0  # adding zero turns −0 into 0
        found[0] += self.target_origin
        return found

    def centred_change(self, moves: Floats) -> Floats:
        """How the centred coefficients change with a move of w, or with each column of a matrix of moves."""
        slopes = (moves[int(self.intercept) :].T * self.slope_units).T
        level = (self.centre - self.origin) @ slopes
        if self.intercept:
            level = level + self.target_scale * moves[0]
        return np.concatenate([[level], slopes])

    def point(self, centred: Floats) -> Floats:
        """The inverse of `centred`."""
        slopes = centred[1:] * self.scale / self.target_scale
        if not self.intercept:
            return slopes
        level = centred[0] - self.target_origin - (self.centre - self.origin) @ centred[1:]
        return np.append(level / self.target_scale, slopes)

    def linear_forms(self, weights: Floats) -> tuple[Floats, Floats]:
        """Rows and constants such that weights·[intercept, slopes] = rows·w + constants."""
        on_intercept = weights[:, :1]
        rows = (weights[:, 1:] - on_intercept * self.origin) * self.slope_units
        if self.intercept:
            rows = np.column_stack([on_intercept * self.target_scale, rows])
        return rows, weights[:, 0] * self.target_origin
