"""Import the libraries that only an optional extra installs."""

from importlib import import_module
from typing import Any

from linfit.errors import LinfitError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ImportError:
        raise LinfitError(
            f'{purpose} needs the "{extra}" extra. In your checkout of linfit, run: pip install ".[{extra}]"'
        ) from None
