"""The usual covariances of Huber and quantile regression."""

import copy
import math

import numpy as np
from scipy.special import ndtri

from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.distributions import StudentT
from linfit.notes import warning
from linfit.numerics.linalg import Floats, square_root
from linfit.objectives.losses.huber import HUBER_K, Huber
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.robust import RobustProblem
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping

_LEAST_SPACING = 1e-8  # of the target's typical spread
_TOO_EXACT = Uncertainty(None, [warning("too many rows are fitted exactly for this loss to have standard errors.")])


def huber(loss: Huber, fit: GroupFit) -> Uncertainty:
    """Huber's corrected form, as in summary.rlm: (κ/m)²·Σψ²/(n − p)·(XᵀX)⁻¹, where m is the mean of ψ′."""
    problem = fit.scaled
    assert isinstance(problem, RobustProblem)
    misfit = problem.misfit(fit.solution.w)
    count = len(misfit)
    if count <= problem.size or problem.scale(misfit) < _LEAST_SPACING:
        return _TOO_EXACT
    score = problem.score(misfit)
    inside = np.abs(misfit) <= HUBER_K * problem.scale(misfit)
    share = float(inside.mean())
    kappa = 1 + problem.size * float(inside.var(ddof=1)) / (count * share**2)
    variance = float(score @ score) / (count - problem.size) * (kappa / share) ** 2
    return _uncertainty("huber", problem, square_root(variance * np.linalg.inv(problem.plain_gram)))


def quantile(loss: Quantile, fit: GroupFit) -> Uncertainty:
    """Hendricks and Koenker's sandwich, quantreg's se = "nid", with Hall and Sheather's bandwidth.

    Each row's density at its quantile comes from the distance between the fits at q − h and q + h.
    """
    problem = fit.scaled
    assert isinstance(problem, RobustProblem)
    if problem.rows.count <= problem.size:
        return _TOO_EXACT
    tau = loss.quantile
    z = float(ndtri(tau))
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    width = (float(ndtri(0.975)) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / problem.rows.count) ** (1 / 3)
    while not width < tau < 1 - width:
        width /= 2

    def solved_at(quantile: float) -> Floats:
        nearby = copy.copy(problem)
        nearby.loss = Quantile(quantile)
        return drive(nearby, fit.choice.solver, Stopping(), fit.solution.w).w

    spacing = problem.times(problem.whiten(solved_at(tau + width) - solved_at(tau - width)))
    hessian = problem.gram(np.where(spacing > _LEAST_SPACING, 2 * width / np.maximum(spacing, _LEAST_SPACING), 0))
    if np.linalg.matrix_rank(hessian) < problem.size:
        return _TOO_EXACT
    return _uncertainty("nid", problem, np.linalg.solve(hessian, square_root(tau * (1 - tau) * problem.plain_gram)))


def _uncertainty(kind: str, problem: RobustProblem, whitened_root: Floats) -> Uncertainty:
    root = problem.coordinates.centred_change(problem.unwhiten(whitened_root))
    return Uncertainty(Covariance(kind, root, StudentT(problem.rows.count - problem.size)))
