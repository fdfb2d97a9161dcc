"""The usual covariances of Huber and quantile regression, and their rows' scores for other sandwiches."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from linfit.design.blocks import Block
from linfit.errors import warning
from linfit.estimation.estimate import Estimate
from linfit.estimation.solving import GroupFit
from linfit.inference.distributions import StudentT
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import Floats, square_root, weighted_gram
from linfit.objectives.quantile_gap import QuantileGap
from linfit.objectives.robust import RobustProblem
from linfit.objectives.robust_losses import HUBER_K, Huber, Quantile
from linfit.objectives.robust_rows import Residuals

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
    found = _uncertainty("huber", problem, square_root(variance * np.linalg.inv(residuals.rows.gram)))
    hessian = residuals.normal_equations(at_scale.curvature, at_scale.score)[0]
    if np.linalg.matrix_rank(hessian) < problem.size:
        return replace(found, scoring=fit.estimate)
    bread = _centred(problem, square_root(np.linalg.inv(hessian))) / problem.residual_unit
    scale = problem.residual_scale(fit.solution.w)
    return replace(found, scoring=_HuberEstimate(**vars(replace(fit.estimate, bread=bread)), scale=scale))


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
    usual = _uncertainty("nid", problem, np.linalg.solve(hessian, square_root(tau * (1 - tau) * rows.gram)))
    unit = problem.residual_unit
    plain = replace(fit.estimate, bread=_centred(problem, square_root(np.linalg.inv(hessian))) / unit)
    apart = replace(plain, centred=_centred(problem, upper - lower) / unit)
    scoring = _QuantileEstimate(**vars(plain), tau=tau, width=width, unit=unit, least=least, spacing=apart)
    return replace(usual, scoring=scoring)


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
    return Uncertainty(Covariance(kind, _centred(problem, whitened_root), StudentT(problem.rows.count - problem.size)))


def _centred(problem: RobustProblem, whitened: Floats) -> Floats:
    return problem.coordinates.centred_change(problem.unwhiten(whitened))


@dataclass(frozen=True, kw_only=True, eq=False)
class _HuberEstimate(Estimate):
    """With e = √w·r, a row's score is √w·ψ(e), and its information w·ψ′(e)."""

    scale: float

    @property
    def sigma(self) -> float:
        return self.scale

    def working_weights(self, block: Block) -> Floats:
        return block.weights * Huber(HUBER_K * self.scale).curvature(self._residuals(block))

    def row_scores(self, block: Block) -> Floats:
        scores: Floats = np.sqrt(block.weights) * Huber(HUBER_K * self.scale).score(self._residuals(block))
        return scores

    def _residuals(self, block: Block) -> Floats:
        residuals: Floats = np.sqrt(block.weights) * (block.y - self.fitted(block))
        return residuals


@dataclass(frozen=True, kw_only=True, eq=False)
class _QuantileEstimate(Estimate):
    """A row's score is w·(q − [r < 0]), and its information w times its density, both times the residuals' `unit`."""

    tau: float
    width: float
    unit: float
    least: float  # in that unit, of a weighted residual or spacing that is not zero
    spacing: Estimate  # the fit at q + width less that at q − width, in that unit

    @property
    def sigma(self) -> float:
        return self.unit

    def working_weights(self, block: Block) -> Floats:
        spacing = block.weights * self.spacing.fitted(block)
        return np.where(spacing > self.least, 2 * self.width * block.weights**2 / np.maximum(spacing, self.least), 0)

    def row_scores(self, block: Block) -> Floats:
        residuals = block.weights * (block.y - self.fitted(block)) / self.unit
        return np.where(np.abs(residuals) > self.least, self.unit * block.weights * (self.tau - (residuals < 0)), 0)
