"""The history of a run, in bounded memory."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats

MILESTONES = {"1e-3": 1e-3, "1e-6": 1e-6, "1e-9": 1e-9}
SMALL_MODEL = 10  # coefficients; such a model's iterates are all kept
MOST_UPDATES = 2000  # that are kept of a stochastic run
_DRAWABLE = 3  # coefficients
_DENSE = 1000  # every iteration up to here is kept; later ones are 1% apart


def room_for_updates(size: int, each_epoch: int) -> Floats:
    """An array for a stochastic run's first updates. It has no rows unless they can be drawn and told apart."""
    small = size <= _DRAWABLE and each_epoch <= MOST_UPDATES // 2
    return np.empty((MOST_UPDATES if small else 0, size))


class Point(NamedTuple):
    iteration: int
    seconds: float
    sse: float
    log_likelihood: float
    gap: float
    gradient_norm: float
    step_norm: float
    learning_rate: float


class Progress(NamedTuple):
    """What a run had spent on its steps, without its set-up."""

    iterations: int
    passes: int
    seconds: float


@dataclass
class Trace:
    """`passes`, `values` and `path` go with `points`, place by place.

    Unless the model is small, `path` ends with iteration `kept_steps`.
    """

    points: list[Point] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    reached: dict[str, float] = field(default_factory=dict)  # seconds until each milestone
    passes: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # of the objective
    updates: list[Floats] = field(default_factory=list)  # the point after each early update of a small stochastic run
    kept_steps: int = 0

    def wants(self, iteration: int) -> bool:
        return iteration <= max(_DENSE, self.kept_steps) or iteration >= 1.01 * self.points[-1].iteration

    def add(self, point: Point, w: Floats, passes: int = 0, value: float = math.nan) -> None:
        self.points.append(point)
        self.passes.append(passes)
        self.values.append(value)
        if len(w) <= SMALL_MODEL or point.iteration <= self.kept_steps:
            self.path.append(w)

    def mark(self, gap: float, seconds: float) -> None:
        for name, milestone in MILESTONES.items():
            if gap <= milestone and seconds < self.reached.get(name, math.inf):
                self.reached[name] = seconds

    def unmark(self, gap: float) -> None:
        """A milestone that the run has left again was not reached."""
        self.reached = {name: seconds for name, seconds in self.reached.items() if gap <= MILESTONES[name]}

    def spaced(self, count: int = 12) -> list[Point]:
        """The start, and up to `count` − 1 later points evenly spaced in log(iteration)."""
        if len(self.points) <= count:
            return self.points
        kept = np.array([point.iteration for point in self.points])
        chosen = [0]
        for left in range(count - 1, 0, -1):
            here = int(kept[chosen[-1]])
            goal = round(here * (kept[-1] / here) ** (1 / left)) if here else 1
            chosen.append(min(max(int(kept.searchsorted(goal)), chosen[-1] + 1), len(kept) - 1))
        return [self.points[index] for index in dict.fromkeys(chosen)]

    @property
    def observed_rate(self) -> float | None:
        """The mean factor by which the gap shrank each iteration, over the later half of the run."""
        last = self.points[-1]
        middle = next(point for point in self.points if point.iteration >= last.iteration // 2)
        if middle is last or not (0 < middle.gap < math.inf and last.gap < math.inf):
            return None
        return float((last.gap / middle.gap) ** (1 / (last.iteration - middle.iteration)))

    @property
    def observed_power(self) -> float | None:
        """p such that the gap fell like 1/iterationᵖ, fitted to all but the first tenth of the run."""
        first = max(self.points[-1].iteration // 10, 1)
        later = [point for point in self.points if point.iteration >= first and 0 < point.gap < math.inf]
        if len(later) < 3:
            return None
        iterations = np.log([point.iteration for point in later])
        gaps = np.log([point.gap for point in later])
        return -float(np.polyfit(iterations, gaps, 1)[0])
