"""Certify how far Huber's objective is above its minimum, at a given scale."""

import math
from collections.abc import Iterator

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats, lengths
from linfit.objectives.certificate import FLOOR, ROUNDING, Certificate
from linfit.objectives.losses.huber import HUBER_K, Huber
from linfit.objectives.robust_rows import NOISE_MARGIN, Residuals

_OUTLYING = 100  # times the typical residual
_FLAT = 1e-12


def certify(loss: Huber, residuals: Residuals, noise: float) -> Certificate:
    """The duality gap, with outliers drawn in. A point is exact if only rounding is left in its estimating equations.

    Drawing them in leaves the minimiser where it is, and stops one of them from hiding all other rows' share of the
    gap. The dual point is the scores, projected on to Xᵀd = 0 and shrunk into their range. `noise` is the rounding
    error in a residual, and sets the least gap that can be proved.
    """
    rows = residuals.rows
    value = residuals.mean(loss.total)
    if not math.isfinite(value):
        return Certificate(value, math.inf, False)
    gram, imbalance = residuals.normal_equations(loss.curvature, loss.score)
    move = np.linalg.lstsq(gram, imbalance, rcond=_FLAT)[0]
    # Moving only the rows that curve makes the gap second-order in the error, where those rows can do it alone.
    allowed = ROUNDING * (loss.edge * rows.count + lengths(gram) @ np.abs(move))
    only_curved = np.linalg.norm(gram @ move - imbalance) <= allowed
    if not only_curved:
        move = np.linalg.solve(rows.gram, imbalance)
    reach = max(_OUTLYING * loss.edge / HUBER_K, 1)

    def duals() -> Iterator[tuple[Floats, Floats]]:
        for x, each in residuals.with_rows():
            change = (x @ move) * (loss.curvature(each) if only_curved else 1)
            yield each.clip(-reach, reach), loss.score(each) - change

    shrinkage = max(1.0, *(float(np.abs(dual).max()) / loss.edge for _, dual in duals()))
    sums = [
        (loss.total(tamed), loss.duality_gap(loss.score(tamed), dual / shrinkage, tamed)) for tamed, dual in duals()
    ]
    tamed_value, excess = np.sum(sums, axis=0) / rows.count
    excess = max(min(excess, tamed_value), noise * min(noise / 2, loss.edge))
    exact = bool(np.linalg.norm(imbalance) <= NOISE_MARGIN * (noise + EPSILON * loss.edge) * rows.count)
    fits_every_row = exact and value <= (NOISE_MARGIN * noise) ** 2
    yardstick = 1.0 if fits_every_row else max(tamed_value - excess, FLOOR / 2)  # 1 is the typical spread of y
    return Certificate(value, float(excess / yardstick), exact)
