"""The likelihood fit with no slopes: only an intercept and the offset."""

import math
from collections.abc import Callable

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood_passes import LevelPass, Profile
from linfit.objectives.losses.base import LikelihoodLoss
from linfit.summary.summary import Summary

_SETTLED = 1e-9  # an error in the level enters the deviance as its square
_MOST_PASSES = 100


def null_level(
    loss: LikelihoodLoss, summary: Summary, profile: Profile, reduce: Callable[[LevelPass], Floats]
) -> float:
    """The intercept at which the fitted means average the target's mean, by Newton's method on the link's scale.

    That takes one step under a log link, and none without an offset. Bisection keeps the others safe.
    """
    goal = float(loss.link(summary.mean[-1:].clip(*loss.mean_range))[0])
    if not math.isfinite(goal):  # every target is at one end of the range, which no intercept reaches
        return 0.0
    low = goal - profile.greatest_offset
    high = goal - profile.least_offset
    level = low
    for _ in range(_MOST_PASSES):
        if high - low <= _SETTLED:
            break
        mean, curvature = reduce(LevelPass(loss, level))[:, None] / summary.count
        with np.errstate(all="ignore"):
            miss = float(loss.link(mean)[0]) - goal
            following = level - float((miss * loss.variance(mean) / curvature)[0])
        if abs(following - level) <= _SETTLED:
            return following
        if miss < 0:
            low = level
        else:
            high = level
        level = following if low < following < high else (low + high) / 2
    return level
