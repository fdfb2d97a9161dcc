"""The small record of a table that determines its least squares fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit.numerics.linalg import Floats, Integers, extended, lengths, triangle

_LARGE = 64  # columns, from which it pays to make use of a factor's shape


@dataclass(frozen=True, eq=False)
class Summary:
    """Means of [X y], and a factor R with RᵀR = Σ wᵢ(zᵢ − mean)(zᵢ − mean)ᵀ. The target is last.

    R is upper triangular. With fewer rows than columns, it has about as many rows as the table. The summaries of
    several groups can be one stack, in which factors are padded to one height with rows of zeros.
    """

    count: int
    weight: float
    log_weight: float
    mean: Floats
    factor: Floats
    repeats: int = 0  # the observations that its rows stand for, beyond one each

    @property
    def observations(self) -> int:
        return self.count + self.repeats

    @classmethod
    def of(cls, rows: Floats, weights: Floats | None = None) -> "Summary":
        if weights is None:
            mean = rows.mean(axis=0)
            return cls(len(rows), float(len(rows)), 0.0, mean, triangle(rows - mean, overwrite=True))
        mean = weights @ rows / weights.sum()
        factor = triangle((rows - mean) * np.sqrt(weights)[:, None], overwrite=True)
        return cls(len(rows), float(weights.sum()), float(np.log(weights).sum()), mean, factor)

    @classmethod
    def merged(cls, parts: Sequence["Summary"]) -> "Summary":
        """The summary of all the parts' rows: a QR of their factors, stacked on their means' spread."""
        if len(parts) == 1:
            return parts[0]
        weights = np.array([part.weight for part in parts])
        between = np.array([part.mean for part in parts])
        means = centre(between, weights, np.zeros(1, int))
        return cls(
            sum(part.count for part in parts),
            float(weights.sum()),
            sum(part.log_weight for part in parts),
            means.anchor[0] + means.offset[0],
            _stacked([part.factor for part in parts], between),
            sum(part.repeats for part in parts),
        )

    @property
    def deviation(self) -> Floats:
        """Population standard deviations."""
        result: Floats = lengths(self.factor) / np.sqrt(self.weight)[..., None]
        return result

    def about(self, origin: Floats) -> Floats:
        """A factor of the sums of squares and products about `origin` instead of the mean."""
        first = np.sqrt(self.weight)[..., None] * (self.mean - origin)
        return np.concatenate([first[..., None, :], self.factor], axis=-2)

    def columns(self, kept: Sequence[int]) -> "Summary":
        """The summary of these features and the target."""
        if len(kept) == len(self.mean) - 1:
            return self
        chosen = [*kept, -1]
        factor = _triangle(self.factor[:, chosen])
        return replace(self, mean=self.mean[chosen], factor=factor)

    def sse(self, level: Floats | float, slopes: Floats, centre: Floats) -> Floats:
        """Σ w(y − level − (x − centre)·slopes)². Each column of `slopes` may be one model."""
        misfit = self.mean[-1] - level - (self.mean[:-1] - centre) @ slopes
        within = (self.factor[:, :-1] @ slopes).T - self.factor[:, -1]
        result: Floats = (within * within).sum(axis=-1) + self.weight * misfit * misfit
        return result


def _stacked(factors: Sequence[Floats], rows: Floats) -> Floats:
    """The triangle of several triangles and some more rows."""
    width = rows.shape[1]
    if width < _LARGE or len(factors[0]) < width:
        return _triangle(np.vstack([*factors, rows]))
    upper = factors[0]
    for factor in factors[1:]:
        upper = extended(upper, factor, triangular=True)
    return extended(upper, rows, triangular=False)


def _triangle(rows: Floats) -> Floats:
    """Far more columns than rows are turned by one matrix product, which is some four times as fast as reflections."""
    height, width = rows.shape
    if width < _LARGE + 2 * height:
        return triangle(rows, overwrite=True)
    rotation, corner = np.linalg.qr(rows[:, :height])
    upper: Floats = (rows.T @ rotation).T
    upper[:, :height] = corner
    return upper


@dataclass(frozen=True, eq=False)
class Means:
    """Each is anchor + offset, so that differences of large means (timestamps) stay exact."""

    anchor: Floats
    offset: Floats


def centre(rows: Floats, weights: Floats | None, starts: Integers) -> Means:
    """Overwrite each row z with √w·(z − the mean of its run), and give the means of the runs.

    Rows that are themselves means, weighted by their totals, become a factor of the scatter between them.
    """
    counts = np.diff(starts, append=len(rows))
    totals = counts if weights is None else np.add.reduceat(weights, starts)
    columns = rows.T

    def remove_means() -> Floats:
        means: Floats = np.add.reduceat(columns if weights is None else columns * weights, starts, axis=1) / totals
        np.subtract(columns, means if len(starts) == 1 else np.repeat(means, counts, axis=1), out=columns)
        return means.T

    anchor = remove_means()
    offset = remove_means()
    if weights is not None:
        columns *= np.sqrt(weights)
    return Means(anchor, offset)
