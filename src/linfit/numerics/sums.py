"""Whether numbers, as they were rounded and written, are the sums of others."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linfit.numerics.linalg import Floats

ROUNDED_SUM = 2e-3  # by which a total may differ from the sum of rounded numbers
_NO_ACCIDENT = 1e-7
_LONGEST_RUN = 2000
_MOST_SUBTOTALS = 100  # that a higher total covers


def is_sum(value: Any, total: Any) -> Any:
    return (total != 0) & (abs(value - total) <= ROUNDED_SUM * abs(total))


def rounding(value: float) -> float:
    """Half a unit of the last digit that is written."""
    return next((0.5 * 10.0**-digits for digits in range(13) if round(value, digits) == value), 0.0)


def subtotals(values: Floats, whole: bool) -> dict[int, int]:
    """If the rows are runs that each have their sum below or above them: the place of each sum, and its run's length.

    One row at either end may belong to no run, as a grand total may not. Unless the rows are the `whole` table, so may
    many at its end.
    """
    for start in (0, 1):
        rows = np.nan_to_num(values[start:])
        for found in (dict(_below(rows)), dict(_above(rows))):
            runs = {place: run for place, run in found.items() if len(run) > 1}
            covered = len(found) + sum(map(len, found.values()))
            if covered < (len(rows) - 1 if whole else len(rows) / 2) or 2 * len(runs) <= max(len(found), 2):
                continue
            spread = np.delete(rows, list(found), axis=0).std(axis=0)
            if np.prod([_chance(rows[place], rows[run], spread) for place, run in runs.items()]) < _NO_ACCIDENT:
                return {start + place: len(run) for place, run in found.items()}
    return {}


def _chance(row: Floats, run: Floats, spread: Floats) -> Floats:
    """In each column, that a row is so near the run's sum by accident. Small whole numbers often are."""
    miss = np.maximum([rounding(value) for value in row.tolist()], np.abs(row - run.sum(axis=0))) + 1e-9 * np.abs(row)
    result: Floats = miss / np.maximum(spread, miss)
    return result


def _below(rows: Floats) -> Iterator[tuple[int, range]]:
    """A total of subtotals has an empty run."""
    start = 0
    places: list[int] = []
    while start < len(rows):
        if is_sum(rows[start], rows[places[::-1][:_MOST_SUBTOTALS]].cumsum(axis=0)[1:]).all(axis=1).any():
            yield start, range(0)
            start += 1
            continue
        run = rows[start : start + _LONGEST_RUN]
        if not len(found := np.flatnonzero(is_sum(run[1:], run[:-1].cumsum(axis=0)).all(axis=1))):
            return
        places.append(start + int(found[0]) + 1)
        yield places[-1], range(start, places[-1])
        start = places[-1] + 1


def _above(rows: Floats) -> Iterator[tuple[int, range]]:
    """A last row that is small beside the sum must not be cut off, so the run is the one that fits best."""
    start = 0
    while start < len(rows):
        sums = rows[start + 1 : start + _LONGEST_RUN].cumsum(axis=0)
        if not len(found := np.flatnonzero(is_sum(rows[start], sums).all(axis=1))):
            return
        stop = start + 2 + int(found[np.abs(sums[found] / rows[start] - 1).sum(axis=1).argmin()])
        yield start, range(start + 1, stop)
        start = stop
