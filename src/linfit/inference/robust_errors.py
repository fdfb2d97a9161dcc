"""The usual covariances of Huber and quantile regression."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from linfit.numerics.linalg import Floats, square_root
from linfit.objectives.losses.huber import HUBER_K
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.robust import RobustProblem

_LEAST_SPACING = 1e-8  # of the target's typical spread


def huber(problem: RobustProblem, w: Floats) -> Floats | None:
    """Huber's corrected form, as in summary.rlm: (κ/m)²·Σψ²/(n − p)·(XᵀX)⁻¹, where m is the mean of ψ′."""
    misfit, count, size = problem.misfit(w), problem.rows.count, problem.size
    score, inside = problem.score(misfit), np.abs(misfit) <= HUBER_K * problem.scale(misfit)
    share = float(inside.mean())
    if problem.scale(misfit) < _LEAST_SPACING:
        return None
    kappa = 1 + size * float(inside.var(ddof=1)) / (count * share**2)
    variance = float(score @ score) / (count - size) * (kappa / share) ** 2
    return _of_line(problem, square_root(variance * np.linalg.inv(problem.plain_gram)))


def quantile(problem: RobustProblem, solve_at: Callable[[float], Floats]) -> Floats | None:
    """Hendricks and Koenker's sandwich, quantreg's se = "nid", with Hall and Sheather's bandwidth.

    Each row's density at its quantile comes from the distance between the fits at q − h and q + h.
    """
    assert isinstance(problem.loss, Quantile)
    tau = problem.loss.quantile
    z = float(ndtri(tau))
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    width = (float(ndtri(0.975)) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / problem.rows.count) ** (1 / 3)
    while not width < tau < 1 - width:
        width /= 2
    spacing = problem.times(problem.whiten(solve_at(tau + width) - solve_at(tau - width)))
    hessian = problem.gram(np.where(spacing > _LEAST_SPACING, 2 * width / np.maximum(spacing, _LEAST_SPACING), 0))
    if np.linalg.matrix_rank(hessian) < problem.size:
        return None
    return _of_line(problem, np.linalg.solve(hessian, square_root(tau * (1 - tau) * problem.plain_gram)))


def _of_line(problem: RobustProblem, whitened: Floats) -> Floats:
    return problem.coordinates.centred_change(problem.unwhiten(whitened))
