"""The losses, by the names that `--loss` gives them."""

from importlib import import_module

from linfit.objectives.losses.base import Loss
from linfit.options.objective import LIKELIHOODS


def loss_named(name: str, quantile: float | None = None) -> Loss:
    if name in LIKELIHOODS:
        from linfit.objectives import links
        from linfit.objectives.losses.likelihood_loss import LikelihoodLoss

        family, link = LIKELIHOODS[name]
        kind = getattr(import_module(f"linfit.objectives.families.{family}"), family.capitalize())
        return LikelihoodLoss(name, kind(), getattr(links, link.capitalize())())
    kind = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    loss: Loss = kind() if quantile is None else kind(quantile)
    return loss
