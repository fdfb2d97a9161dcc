"""Import the libraries that only an optional extra installs."""

import os
import re
import shlex
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from linfit.errors import LinfitError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return _matplotlib() if module == "matplotlib" else import_module(module)
    except ImportError:
        raise LinfitError(f'{purpose} needs the "{extra}" extra. Run: {install_command(extra)}') from None


def install_command(extra: str) -> str:
    """It names the extra's packages, and not linfit, so it holds for any install and from any folder."""
    from importlib.metadata import requires

    listed = (each.partition(";") for each in requires("linfit") or ())
    packages = [package.strip() for package, _, marker in listed if re.search(f"extra == .{extra}.", marker)]
    pip = [sys.executable, "-m", "pip", "install"]
    return shlex.join([*(pip if find_spec("pip") else ["uv", "pip", "install", "--python", sys.executable]), *packages])


def _matplotlib() -> Any:
    """A notebook's MPLBACKEND may name a backend that is not installed here. Drawing to a file needs none."""
    backend = None if sys.modules.get("matplotlib") else os.environ.pop("MPLBACKEND", None)
    try:
        matplotlib = import_module("matplotlib")
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with suppress(ValueError, RuntimeError):
            matplotlib.rcParams["backend"] = backend  # for the caller's own plots
    return matplotlib
