"""Take weighted means out of runs of rows: the one step by which rows, or summaries' means, are pooled."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Integers


@dataclass(frozen=True)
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
