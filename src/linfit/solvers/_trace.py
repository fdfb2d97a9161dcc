"""The history of a run, in bounded memory."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats

MILESTONES = {"1e-3": 1e-3, "1e-6": 1e-6, "1e-9": 1e-9}
_DENSE = 1000  # every iteration up to here is kept; later ones are 1% apart
_DRAWABLE = 3  # paths are kept for problems this small


class Point(NamedTuple):
    iteration: int
    seconds: float
    sse: float
    log_likelihood: float
    gap: float
    gradient_norm: float
    step_norm: float
    learning_rate: float


@dataclass
class Trace:
    points: list[Point] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    reached: dict[str, float] = field(default_factory=dict)  # seconds until each milestone

    def wants(self, iteration: int) -> bool:
        return iteration <= _DENSE or iteration >= 1.01 * self.points[-1].iteration

    def add(self, point: Point, w: Floats) -> None:
        self.points.append(point)
        if len(w) <= _DRAWABLE:
            self.path.append(w)

    def mark(self, gap: float, seconds: float) -> None:
        for name, milestone in MILESTONES.items():
            if gap <= milestone:
                self.reached.setdefault(name, seconds)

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
