"""Convert between a line, which is centred and may use shifted powers, and coefficients as reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import comb
from typing import NamedTuple

import numpy as np

from linfit.numerics import twofold
from linfit.numerics.linalg import Floats
from linfit.numerics.twofold import Pair
from linfit.summary.summary import Summary


class Polynomial(NamedTuple):
    shift: float
    base: Sequence[int]  # places in the line, where 0 is the constant; empty if the model lacks them
    places: dict[int, int]  # of each power

    @property
    def whole(self) -> bool:
        """Whether all lower powers are there, so that the shift leaves the model as it was."""
        return bool(self.base) and max(self.places) == len(self.places)


@dataclass(frozen=True)
class Basis:
    """A line is [level, slopes], and fits level + (x − centre)·slopes. Coefficients are [intercept, slopes].

    A polynomial's columns hold (x − shift)ᵏ times its base: the constant, another term, or a factor's levels.
    """

    centre: Floats
    polynomials: Sequence[Polynomial] = ()

    def coefficients(self, lines: Floats, low: Floats | None = None) -> Floats:
        """Of a line, or of each column of a matrix. `low` holds the line's rounding errors."""
        if not self.polynomials and low is None:
            found = lines.copy()
            columns = found if lines.ndim > self.centre.ndim else found[..., None]
            columns[..., :1, :] -= self.centre[..., None, :] @ columns[..., 1:, :]
            return found
        matrix = lines.reshape(len(lines), -1)
        exact = Pair(matrix, np.zeros_like(matrix) if low is None else low.reshape(matrix.shape))
        return twofold.matmul(self._expansion(-1), exact).high.reshape(lines.shape)

    def line(self, coefficients: Floats) -> Floats:
        line = self._unshifting() @ coefficients if self.polynomials else coefficients.copy()
        line[0] += self.centre @ line[1:]
        return line

    def unshifted(self, summary: Summary) -> Summary:
        """The summary of plain powers. Its factor is no longer triangular unless the powers ascend."""
        if not self.polynomials:
            return summary
        change = np.eye(len(summary.mean) + 1)
        change[:-1, :-1] = self._unshifting()
        return replace(summary, mean=np.append(1, summary.mean) @ change[:, 1:], factor=summary.factor @ change[1:, 1:])

    def _unshifting(self) -> Floats:
        """The matrix that takes coefficients of plain powers to those of shifted ones."""
        return replace(self, centre=0 * self.centre)._expansion(1).high

    def _expansion(self, sign: int) -> Pair:
        """The binomial theorem for (x + sign·s)ᵏ in exact arithmetic, with the centre taken out."""
        high = np.eye(len(self.centre) + 1)
        high[0, 1:] = -self.centre
        low = np.zeros_like(high)
        for shift, base, places in self.polynomials:
            for power, column in places.items():
                for lower in range(power):
                    for row in [places[lower]] if lower else base:
                        binomial = comb(power, lower) * Fraction(sign * shift) ** (power - lower)
                        exact = binomial + Fraction(high[row, column])
                        high[row, column] = float(exact)
                        low[row, column] = float(exact - Fraction(high[row, column]))
        return Pair(high, low)
