"""Name the terms along which a likelihood fit improves for ever, so that it has no estimate."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.separation import SeparationSearch

_MOST_SUMS = 5
_UNUSED = 1e-9  # of a direction of length 1


@dataclass(frozen=True)
class Separation:
    """Columns are counted as in the summary, without the intercept, which may always take part.

    There are none if the intercept is enough, because every target is at the same end of its range.
    """

    alone: tuple[int, ...]  # each separates the data by itself
    together: tuple[tuple[int, ...], ...]  # a weighted sum of each set does, and needs all of the set

    @property
    def columns(self) -> list[int]:
        return sorted({*self.alone, *(column for each in self.together for column in each)})


def separation(problem: LikelihoodProblem) -> Separation | None:
    """Ask after every run, whatever its status. It costs nothing if the run has proved that the minimum exists."""
    if problem.has_minimum():
        return None
    search = SeparationSearch(problem)
    first = int(problem.intercept)
    intercept = np.arange(problem.size) < first
    if search.direction(intercept) is not None:
        return Separation((), ())
    alone = search.alone
    left = search.free & ~alone
    together: list[tuple[int, ...]] = []
    while len(together) < _MOST_SUMS and (direction := search.direction(left)) is not None:
        needed = _needed(search, direction, intercept)
        together.append(tuple((np.flatnonzero(needed) - first).tolist()))
        left &= ~needed
    return Separation(tuple((np.flatnonzero(alone) - first).tolist()), tuple(together))


def _needed(search: SeparationSearch, direction: Floats, intercept: Mask) -> Mask:
    """Slopes that separate the data, of which none can be spared. The least used are tried first, many at a time."""
    kept = (np.abs(direction) > _UNUSED) & ~intercept
    untried = [int(each) for each in np.argsort(np.abs(direction)) if kept[each]]
    at_once = max(len(untried) // 2, 1)
    while untried:
        fewer = kept.copy()
        fewer[untried[:at_once]] = False
        if search.direction(fewer | intercept) is not None:
            kept = fewer
            del untried[:at_once]
        elif at_once == 1:
            del untried[0]
        else:
            at_once //= 2
    return kept
