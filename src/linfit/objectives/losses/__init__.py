"""One file for each loss, named as `--loss` names it."""

import pkgutil
from importlib import import_module
from typing import Any

from linfit.objectives.losses.base import Loss


def loss_named(name: str, quantile: float | None = None) -> Loss:
    loss: Loss = _kind(name)() if quantile is None else _kind(name)(quantile)
    return loss


def loss_names(smooth: bool) -> frozenset[str]:
    """Of the losses that have a gradient everywhere, or of the others."""
    names = [file.name for file in pkgutil.iter_modules(__path__) if file.name != "base"]
    return frozenset(name for name in names if _kind(name).smooth == smooth)


def _kind(name: str) -> Any:
    return getattr(import_module(f"{__name__}.{name}"), name.capitalize())
