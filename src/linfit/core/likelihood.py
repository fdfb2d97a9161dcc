"""The log-likelihood that matches a problem's loss."""

import math

from linfit.core.linalg import Floats
from linfit.core.problem import Problem
from linfit.core.robust import RobustProblem


def log_likelihood(problem: Problem, w: Floats, sse: float) -> float:
    """For squared loss, Gaussian at σ² = SSE/n: −n/2·(log 2πσ² + 1) + ½ Σ log wᵢ. NaN if unbounded."""
    if isinstance(problem, RobustProblem):
        return problem.log_likelihood(w)
    if not 0 < sse < math.inf:
        return math.nan
    count = problem.summary.count
    return -count / 2 * (math.log(2 * math.pi / count) + math.log(sse) + 1) + problem.summary.log_weight / 2
