"""The likelihood fit with no slopes: only an intercept and the offset."""

import math
from collections.abc import Callable

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood_passes import LevelPass, Profile
from linfit.objectives.losses.likelihood_loss import LikelihoodLoss
from linfit.summary.summary import Summary

_SETTLED = 1e-9  # an error in the level enters the deviance as its square
_MOST_PASSES = 100
_LONGEST_STEP = 5


def null_level(
    loss: LikelihoodLoss, summary: Summary, profile: Profile, reduce: Callable[[LevelPass], Floats]
) -> float:
    """The intercept at which the fitted means average the target's mean, by Newton's method on the link's scale.

    That takes one step under a log link, and none without an offset. Under a link that is not canonical, an offset
    makes it only a start.
    """
    link = loss.link
    goal = float(link.predictor(summary.mean[-1:].clip(*loss.family.mean_range))[0])
    if not math.isfinite(goal):  # every target is at one end of the range, which no intercept reaches
        return 0.0

    def to_the_mean(level: float) -> float:
        mean, slope, _, _ = reduce(LevelPass(loss, level))[:, None] / summary.count
        average = link.predictor(mean)
        return float(((goal - average) * np.exp(link.logs(average)[2]) / slope)[0])

    def to_the_minimum(level: float) -> float:
        _, _, derivative, curvature = reduce(LevelPass(loss, level))
        return float(np.clip(-derivative / curvature, -_LONGEST_STEP, _LONGEST_STEP))

    low, high = goal - profile.greatest_offset, goal - profile.least_offset
    level = _root(to_the_mean, low, low, high)
    return level if loss.canonical or low == high else _root(to_the_minimum, level, -math.inf, math.inf)


@np.errstate(all="ignore")
def _root(newton_step: Callable[[float], float], level: float, low: float, high: float) -> float:
    """Bisection keeps the steps safe."""
    for _ in range(_MOST_PASSES):
        if high - low <= _SETTLED:
            break
        step = newton_step(level)
        if abs(step) <= _SETTLED:
            return level + step
        low, high = (level, high) if step > 0 or (math.isnan(step) and level < 0) else (low, level)
        level = level + step if low < level + step < high else (low + high) / 2
    return level
