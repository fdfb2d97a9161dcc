"""Compile loops with numba on first use, and keep the machine code on disk."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

_FAST = {"reassoc", "contract"}  # lets sums vectorise, and keeps infinities and NaN meaningful


@cache
def compiled(function: Callable[..., Any], signature: Any, callback: bool = False) -> Any:
    """The machine-code form of a plain Python function. A callback is for other compiled code to call."""
    import numba

    jit = numba.cfunc if callback else partial(numba.njit, nogil=True)
    try:
        return jit(signature, cache=True, fastmath=_FAST, error_model="numpy")(function)
    except (RuntimeError, OSError):  # no folder is writable, so compile for this process alone
        return jit(signature, fastmath=_FAST, error_model="numpy")(function)
