"""Linear regression that streams its data: `fit`, `compare` and `load`.

The names below load on first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from linfit.errors import DataError, LinfitError, LinfitWarning, UsageError

if TYPE_CHECKING:
    from linfit.api.estimators import Classifier, Regressor
    from linfit.api.functions import Model, Race, compare, fit, load, simulate

__version__ = "2.0.0"
__all__ = [
    "Classifier",
    "DataError",
    "LinfitError",
    "LinfitWarning",
    "Model",
    "Race",
    "Regressor",
    "UsageError",
    "compare",
    "fit",
    "load",
    "simulate",
]


def __getattr__(name: str) -> object:
    if name in ("Classifier", "Regressor"):
        return getattr(import_module("linfit.api.estimators"), name)
    if name in __all__:
        return getattr(import_module("linfit.api.functions"), name)
    raise AttributeError(f"module 'linfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
