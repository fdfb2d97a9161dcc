"""Quantile regression on many rows, by Portnoy and Koenker's preprocessing.

A fit to a sample shows which rows are surely above or below the line. Each of these sets is folded into one row, its
sum, and the rows in the band between them stay as they are. The loss of a sum is at most the sum of the losses, and
equals it if the signs agree. So the folded program's minimum is a lower bound, and if no folded row has changed sides
its answer is exact.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Mask, lengths
from linfit.numerics.selection import quantile_of
from linfit.objectives.central_path import optimum
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.quantile_program import Program, Proof
from linfit.objectives.robust_rows import SAMPLED, WeightedRows
from linfit.objectives.row_store import RowStore, SpillStore

LEAST_ROWS = 20_000  # fewer are solved whole
_STANDARD_ERRORS = 5  # of the sample's fit, that the band reaches on each side
_WIDEST_BAND = 0.5  # as a share of the rows; beyond it, folding saves too little
_FEW_CROSSED = 0.1  # of the rows in the band
_MOST_REPAIRS = 3
_BAND_BYTES = 128 << 20  # the rest of a band goes to disk
_ON_LINE = 1e-12  # of the size of the fit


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


@dataclass(frozen=True)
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
    return 2 * _STANDARD_ERRORS * math.sqrt(terms_per_row * (loss.quantile * (1 - loss.quantile) + terms_per_row))


def _half_width(rows: WeightedRows, v: Floats, share: float) -> float:
    """Of the band about v that holds this share of the rows. Rows on the line are in it, whatever their rounding."""

    def distances() -> Iterator[Floats]:
        for x, y in rows:
            row_lengths = lengths(x, axis=1)
            yield np.abs(y - x @ v) / np.where(row_lengths > 0, row_lengths, 1)

    return max(quantile_of(distances, rows.count, share), _ON_LINE * (1 + float(np.linalg.norm(v))))
