"""The covariance that a fit's own model implies."""

from functools import singledispatch

from linfit.estimation.group_fit import GroupFit
from linfit.inference import robust_errors
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.distributions import Normal
from linfit.inference.mixture import posterior_covariance
from linfit.notes import warning
from linfit.objectives.losses.base import Loss
from linfit.objectives.losses.huber import Huber
from linfit.objectives.losses.likelihood_loss import LikelihoodLoss
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.losses.squared import Squared


def model_uncertainty(fit: GroupFit) -> Uncertainty:
    return _of_loss(fit.group.loss, fit) if fit.converged else Uncertainty(None)


@singledispatch
def _of_loss(loss: Loss, fit: GroupFit) -> Uncertainty:
    return Uncertainty(None)


@_of_loss.register
def _least_squares(loss: Squared, fit: GroupFit) -> Uncertainty:
    estimate = fit.estimate
    if fit.tuning.posterior is not None:
        return Uncertainty(posterior_covariance(fit.tuning.posterior))
    if fit.sloppy:
        text = f"{fit.choice.name}'s own error is not small beside the residuals,"
        return Uncertainty(None, [warning(f"{text} so standard errors and tests are left out. Use --solver qr.")])
    if estimate.bread is None or estimate.df <= 0:
        return Uncertainty(None)
    return Uncertainty(Covariance.classical(estimate))


@_of_loss.register
def _likelihood(loss: LikelihoodLoss, fit: GroupFit) -> Uncertainty:
    """The inverse of Fisher's information."""
    bread = fit.estimate.bread
    return Uncertainty(None if bread is None else Covariance("classical", bread, Normal()))


_of_loss.register(Huber, robust_errors.huber)
_of_loss.register(Quantile, robust_errors.quantile)
