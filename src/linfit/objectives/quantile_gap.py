"""Certify how far an absolute or quantile objective is above its minimum."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives import folding
from linfit.objectives.certificate import FLOOR, Certificate
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.quantile_program import Program, Proof
from linfit.objectives.robust_rows import NOISE_MARGIN, Residuals, WeightedRows

_OUTLYING = 10  # times the typical spread of y
_LEAST_LOSS = math.sqrt(FLOOR / 2)


class QuantileGap:
    """A point is judged by the dual that its solver offers, or by the folded program that gave it.

    Any other is judged against the minimum, which is searched for when it is first needed.
    """

    def __init__(self, rows: WeightedRows, loss: Quantile) -> None:
        self._rows = rows
        self._loss = loss
        self.program = Program(rows, loss)
        self._folded: Proof | None = None  # of the last fit that `folded_fits` gave this run
        self._at_start = False

    @cached_property
    def minimum(self) -> Proof:
        return folding.minimum(self._rows, self._loss)

    def begin_run(self) -> None:
        """The next point is a start, which is not worth a search: the run's later bounds give it its gap."""
        self._at_start = True
        self._folded = None

    def folded_fits(self, start: Floats) -> Iterator[Floats]:
        for proof in folding.folded_fits(self._rows, self._loss, start):
            self._folded = proof
            yield proof.v

    def certify(self, residuals: Residuals, noise: float, dual: Floats | None) -> Certificate:
        """The gap is relative to the loss with outliers drawn in, so that one cannot hide all other rows' share.

        `noise` is the rounding error in a residual, and so the least excess that can be proved.
        """
        loss = self._loss
        value = residuals.mean(loss.total)
        if self._at_start or not math.isfinite(value):
            self._at_start = False
            return Certificate(value, math.inf, False)
        if dual is not None:
            total = self.program.excess(residuals.v, self.program.feasible(dual))
        else:
            proof = self._folded or self.minimum
            total = proof.excess + self._rise(proof.v, residuals)
        excess = max(min(total / self._rows.count, value), noise)
        tamed = residuals.mean(lambda each: loss.total(each.clip(-_OUTLYING, _OUTLYING)))
        least = max(value - excess, _LEAST_LOSS)
        fits_every_row = value <= NOISE_MARGIN * noise
        yardstick = 1.0 if fits_every_row else max(min(least, tamed), _LEAST_LOSS)  # 1 is the typical spread of y
        return Certificate(value, excess / yardstick, excess <= NOISE_MARGIN * noise, least)

    def _rise(self, origin: Floats, residuals: Residuals) -> float:
        """Of the summed loss, from another point, without the rounding of a difference of losses."""
        loss = self._loss
        rise = 0.0
        for x, now in residuals.with_rows():
            change = x @ (origin - residuals.v)
            scores_before = loss.score(now - change)
            rise += loss.duality_gap(loss.score(now), scores_before, now) + float(np.dot(scores_before, change))
        return rise
