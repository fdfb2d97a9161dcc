"""The usual covariances of Huber and quantile regression."""

import math

import numpy as np
from scipy.special import ndtri

from linfit.errors import warning
from linfit.estimation.solving import GroupFit
from linfit.inference.distributions import StudentT
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import Floats, square_root
from linfit.objectives.quantile_gap import QuantileGap
from linfit.objectives.robust import RobustProblem
from linfit.objectives.robust_losses import Quantile
from linfit.objectives.robust_rows import Residuals, weighted_gram

_LEAST_SPACING = 1e-8  # of the target's typical spread
_ABOVE_NOISE = 1000  # times the rounding error in a residual
_CONVERGED_GAP = 1e-10
_TOO_EXACT = Uncertainty(None, [warning("too many rows are fitted exactly for this loss to have standard errors.")])


def uncertainty(fit: GroupFit) -> Uncertainty:
    loss = fit.group.loss
    return _quantile(loss, fit) if isinstance(loss, Quantile) else _huber(fit)


def _huber(fit: GroupFit) -> Uncertainty:
    """Huber's corrected form, as in summary.rlm: (κ/m)²·Σψ²/(n − p)·(XᵀX)⁻¹, where m is the mean of ψ′."""
    problem = fit.scaled
    assert isinstance(problem, RobustProblem)
    residuals = problem.misfit(fit.solution.w)
    count = problem.rows.count
    if count <= problem.size or residuals.scale < _least_spacing(problem, fit.solution.w):
        return _TOO_EXACT
    at_scale = problem.loss_at(fit.solution.w)
    share = residuals.mean(lambda each: float(at_scale.curvature(each).sum()))
    mean_square = residuals.mean(lambda each: float(np.square(at_scale.score(each)).sum()))
    kappa = 1 + problem.size * (1 - share) / ((count - 1) * share)
    variance = mean_square * count / (count - problem.size) * (kappa / share) ** 2
    return _uncertainty("huber", problem, square_root(variance * np.linalg.inv(residuals.rows.gram)))


def _quantile(loss: Quantile, fit: GroupFit) -> Uncertainty:
    """Hendricks and Koenker's sandwich, quantreg's se = "nid", with Hall and Sheather's bandwidth.

    Each row's density at its quantile comes from the distance between the fits at q − h and q + h.
    """
    problem = fit.scaled
    assert isinstance(problem, RobustProblem)
    rows = problem.weighted_rows
    if rows.count <= problem.size:
        return _TOO_EXACT
    tau = loss.quantile
    width = _bandwidth(tau, rows.count)
    fits = []
    for nearby in (tau - width, tau + width):
        found = _converged_fit(problem, Quantile(nearby))
        if found is None:
            text = f"there are no standard errors: they need a fit at quantile {nearby:.4g}, which did not converge."
            return Uncertainty(None, [warning(text)])
        fits.append(found)
    lower, upper = fits
    least = max(_least_spacing(problem, problem.unwhiten(v)) for v in fits)
    hessian = np.zeros((problem.size, problem.size))
    for x, _ in rows:
        spacing = x @ (upper - lower)
        hessian += weighted_gram(x, np.where(spacing > least, 2 * width / np.maximum(spacing, least), 0))
    if np.linalg.matrix_rank(hessian) < problem.size:
        return _TOO_EXACT
    return _uncertainty("nid", problem, np.linalg.solve(hessian, square_root(tau * (1 - tau) * rows.gram)))


def _bandwidth(tau: float, count: int) -> float:
    z = float(ndtri(tau))
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    width = float((ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / count) ** (1 / 3))
    while not width < tau < 1 - width:
        width /= 2
    return width


def _converged_fit(problem: RobustProblem, loss: Quantile) -> Floats | None:
    """At another quantile, by the interior point method, whichever solver made the fit itself."""
    referee = QuantileGap(problem.weighted_rows, loss)
    v = referee.minimum.v
    certificate = referee.certify(Residuals(problem.weighted_rows, v), problem.noise(problem.unwhiten(v)), None)
    return v if certificate.exact or certificate.gap <= _CONVERGED_GAP else None


def _least_spacing(problem: RobustProblem, w: Floats) -> float:
    """Below this, a residual or a distance between two fits counts as zero."""
    return max(_LEAST_SPACING, _ABOVE_NOISE * problem.noise(w))


def _uncertainty(kind: str, problem: RobustProblem, whitened_root: Floats) -> Uncertainty:
    root = problem.coordinates.centred_change(problem.unwhiten(whitened_root))
    return Uncertainty(Covariance(kind, root, StudentT(problem.rows.count - problem.size)))
