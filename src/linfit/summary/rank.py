"""Find the columns that depend exactly on earlier ones."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Mask, back_substitute, inverse, lengths, triangle
from linfit.summary.summary import Summary

# What is left of a column, as a share of the numbers that were subtracted to leave it. Rounding of the
# data leaves about 1e-16; the tenth power in NIST's Filip problem leaves far more than this.
DEPENDENT = 1e-12
_NEGLIGIBLE_SHARE = 1e-7


@dataclass(frozen=True)
class Dependence:
    """On every row, column − its centre = Σ weights·(other − its centre)."""

    column: int
    others: list[int]
    weights: list[float]


def dependences(summary: Summary, intercept: bool, noise: Floats | None = None) -> list[Dependence]:
    """Scan left to right, and drop column j if |Rⱼⱼ| ≤ DEPENDENT·(‖xⱼ‖ + Σ|cᵢ|‖xᵢ‖).

    c regresses xⱼ on the columns kept so far. The norms are uncentred, because rounding errors in the
    data scale with the values as written: end − start = duration holds only to the ulp of a timestamp.
    Columns that were computed from others give their `noise` instead: the length that errors alone may give to each.
    """
    raw = summary.about(np.zeros_like(summary.mean))[:, :-1]
    norms = lengths(raw) if noise is None else noise / DEPENDENT
    width = raw.shape[1]
    factor = summary.factor[:, :-1] if intercept else triangle(raw)
    most = min(summary.count - intercept, len(factor))
    if width <= most and (np.abs(factor.diagonal()) > DEPENDENT * norms).all():
        with np.errstate(over="ignore", invalid="ignore"):
            if (norms @ np.abs(inverse(factor[:width])) < 1 / DEPENDENT).all():
                return []
    return _scan(factor.copy(), norms, most)


def under_penalty(
    summary: Summary, intercept: bool, exempt: Mask | None, noise: Floats | None = None
) -> list[Dependence]:
    """The columns that a penalty leaves undetermined: constant ones, and unpenalised ones that depend on their like."""
    sizes = np.abs(summary.mean[:-1])
    constant = (summary.deviation[:-1] <= DEPENDENT * sizes) & (intercept | (sizes == 0))
    if noise is not None:
        constant = np.hypot(summary.deviation[:-1], 0 if intercept else sizes) * np.sqrt(summary.weight) <= noise
    found = {column: Dependence(column, [], []) for column in np.flatnonzero(constant).tolist()}
    if exempt is not None and exempt.any():
        free = np.flatnonzero(exempt).tolist()
        for each in dependences(summary.columns(free), intercept, None if noise is None else noise[free]):
            column = free[each.column]
            found[column] = Dependence(column, [free[other] for other in each.others], each.weights)
    return [found[column] for column in sorted(found)]


def is_singular(summary: Summary, intercept: bool, noise: Floats | None = None) -> bool:
    """Whether any column depends on others. With more columns than rows, that takes no search."""
    return len(summary.mean) - 1 > summary.count - intercept or bool(dependences(summary, intercept, noise))


def _scan(factor: Floats, norms: Floats, most: int) -> list[Dependence]:
    spread = lengths(factor)
    kept: list[int] = []
    found = []
    upper = np.zeros((most, most), order="F")
    for column in range(factor.shape[1]):
        rank = len(kept)
        weights = back_substitute(upper[:rank, :rank], factor[:rank, column])
        below = factor[rank : column + 1, column]
        left = float(np.linalg.norm(below))
        noise = DEPENDENT * (norms[column] + np.abs(weights) @ norms[kept])
        if rank == most or left <= noise:
            matters = np.abs(weights) * spread[kept] > max(_NEGLIGIBLE_SHARE * spread[column], noise)
            others = [kept[place] for place in np.flatnonzero(matters)]
            found.append(Dependence(column, others, weights[matters].tolist()))
            continue
        if len(below) > 1:  # dropped columns have left a band under the diagonal: reflect it away
            mirror = below.copy()
            mirror[0] += np.copysign(left, mirror[0])
            mirror /= np.linalg.norm(mirror)
            band = factor[rank : column + 1, column:]
            band -= 2 * np.outer(mirror, mirror @ band)
        upper[: rank + 1, rank] = factor[: rank + 1, column]
        kept.append(column)
    return found
