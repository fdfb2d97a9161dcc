"""Certify how far an absolute or quantile objective is above its minimum."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Mask, lengths
from linfit.numerics.quantiles import quantile_of
from linfit.objectives.problem import FLOOR, Certificate
from linfit.objectives.quantile_program import Program, Proof, optimum
from linfit.objectives.robust_losses import Quantile
from linfit.objectives.robust_rows import NOISE_MARGIN, SAMPLED, Residuals, WeightedRows
from linfit.objectives.row_store import RowStore, SpillStore

_OUTLYING = 10  # times the typical spread of y
_LEAST_LOSS = math.sqrt(FLOOR / 2)
LEAST_ROWS = 20_000  # fewer are solved whole
STANDARD_ERRORS = 5  # of the sample's fit, that the band reaches on each side
_WIDEST_BAND = 0.5  # as a share of the rows; beyond it, folding saves too little
_FEW_CROSSED = 0.1  # of the rows in the band
_MOST_REPAIRS = 3
_BAND_BYTES = 128 << 20  # the rest of a band goes to disk
_ON_LINE = 1e-12  # of the size of the fit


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
        return minimum(self._rows, self._loss)

    def begin_run(self) -> None:
        """The next point is a start, which is not worth a search: the run's later bounds give it its gap."""
        self._at_start = True
        self._folded = None

    def folded_fits(self, start: Floats) -> Iterator[Floats]:
        for proof in folded_fits(self._rows, self._loss, start):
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

        def rise(x: Floats, now: Floats) -> float:
            change = x @ (origin - residuals.v)
            scores_before = loss.score(now - change)
            return loss.duality_gap(loss.score(now), scores_before, now) + float(np.dot(scores_before, change))

        return float(residuals.summed(rise))


def is_worth_folding(rows: WeightedRows, loss: Quantile) -> bool:
    return rows.count >= LEAST_ROWS and _band_share(rows, loss) <= _WIDEST_BAND


def minimum(rows: WeightedRows, loss: Quantile) -> Proof:
    """The best fit that can be found, however many the rows."""
    *_, last = folded_fits(rows, loss, np.zeros(rows.size))
    return last


def folded_fits(rows: WeightedRows, loss: Quantile, start: Floats) -> Iterator[Proof]:
    """One fit for each width of band. In the last no row has changed sides, if need be because none was folded."""
    if is_worth_folding(rows, loss):
        *_, guess = folded_fits(rows.sample, loss, start)
        share = _band_share(rows, loss)
        while share <= _WIDEST_BAND:
            band = _Band((guess.v,), _half_width(rows.sample, guess.v, share))
            proof, crossed = band.solve(rows, loss)
            while 0 < crossed <= _FEW_CROSSED * share * rows.count and len(band.fits) <= _MOST_REPAIRS:
                band = _Band((*band.fits, proof.v), band.half_width)
                proof, crossed = band.solve(rows, loss)
            yield proof
            if not crossed:
                return
            share *= 2
    program = Program(rows, loss)
    found = optimum(program, start)
    yield Proof(found.v, program.excess(found.v, found.dual))


@dataclass(frozen=True, eq=False)
class _Band:
    """The rows within `half_width`·|x| of any of some fits, or between two of them."""

    fits: tuple[Floats, ...]
    half_width: float

    def sides(self, x: Floats, y: Floats) -> tuple[Mask, Mask]:
        """The rows above the band, and those below it."""
        residuals = np.array([y - x @ v for v in self.fits])
        margin = self.half_width * lengths(x, axis=1)
        return residuals.min(axis=0) > margin, residuals.max(axis=0) < -margin

    def fold(self, rows: WeightedRows, spill: SpillStore) -> WeightedRows:
        """The rows in the band, then the sum of those above it, then the sum of those below."""
        store = RowStore(spill, mixed=False)
        sums = np.zeros((2, rows.size + 2))
        sums[:, -1] = 1
        for x, y in rows:
            folded = np.array(self.sides(x, y))
            inside = ~folded.any(axis=0)
            kept = _without_repeats(np.column_stack([x[inside], y[inside]]))
            store.append(np.column_stack([kept, np.ones(len(kept))]))
            sums[:, :-2] += folded.astype(float) @ x
            sums[:, -2] += folded @ y
        store.append(sums)
        store.seal()
        return WeightedRows(store, spill, rows.size, 0.0, 1.0, rows.share * store.count / rows.count)

    def solve(self, rows: WeightedRows, loss: Quantile) -> tuple[Proof, int]:
        """The folded program's fit, proved on all the rows, and the number of folded rows that changed sides."""
        with closing(SpillStore(_BAND_BYTES)) as spill:
            program = Program(self.fold(rows, spill), loss)
            v, dual, _ = optimum(program, self.fits[-1])
            residuals = program.residuals(v)[:-2]
        excess = loss.duality_gap(loss.score(residuals), dual[:-2], residuals)
        crossed = 0
        for x, y in rows:
            above, below = self.sides(x, y)
            residuals = y - x @ v
            crossed += int((above & (residuals < 0)).sum() + (below & (residuals > 0)).sum())
            scores = loss.score(residuals)
            duals = np.where(above, dual[-2], np.where(below, dual[-1], scores))
            excess += loss.duality_gap(scores, duals, residuals)
        return Proof(v, excess), crossed


def _without_repeats(table: Floats) -> Floats:
    """Equal rows are summed, which loses nothing. Whole-number data can put a large share of the rows on the line."""
    table = table[np.argsort(table @ np.cos(np.arange(table.shape[1])))]  # any such sum brings equal rows together
    is_first = np.ones(len(table), bool)
    is_first[1:] = (table[1:] != table[:-1]).any(axis=1)
    repeats = np.diff(np.flatnonzero(is_first), append=len(table))
    return table[is_first] * repeats[:, None]


def _band_share(rows: WeightedRows, loss: Quantile) -> float:
    """The share of the rows that the error of a sample's fit can move across the line."""
    terms_per_row = rows.size / (SAMPLED * rows.count)
    return 2 * STANDARD_ERRORS * math.sqrt(terms_per_row * (loss.quantile * (1 - loss.quantile) + terms_per_row))


def _half_width(rows: WeightedRows, v: Floats, share: float) -> float:
    """Of the band about v that holds this share of the rows. Rows on the line are in it, whatever their rounding."""

    def distances() -> Iterator[Floats]:
        for x, y in rows:
            row_lengths = lengths(x, axis=1)
            yield np.abs(y - x @ v) / np.where(row_lengths > 0, row_lengths, 1)

    return max(quantile_of(distances, rows.count, share), _ON_LINE * (1 + float(np.linalg.norm(v))))
