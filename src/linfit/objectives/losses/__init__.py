"""One file for each loss, named as `--loss` names it."""

from importlib import import_module

from linfit.objectives.losses.base import Loss


def loss_named(name: str, quantile: float | None = None) -> Loss:
    kind = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    loss: Loss = kind() if quantile is None else kind(quantile)
    return loss
