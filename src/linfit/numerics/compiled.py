"""Compile loops with numba on first use, and keep the machine code on disk."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

_FAST = {"reassoc", "contract"}  # lets sums vectorise, and keeps infinities and NaN meaningful


@cache
def compiled(function: Callable[..., Any], signature: Any, callback: bool = False) -> Any:
    """The machine-code form of a plain Python function. A callback is for other compiled code to call."""
    import numba
    from numba.core.caching import FunctionCache

    decorator = numba.cfunc if callback else partial(numba.njit, nogil=True)
    jit = partial(decorator, signature, fastmath=_FAST, error_model="numpy")
    if function.__closure__:  # the cache would not notice a change in the functions that it calls
        return jit()(function)
    with suppress(Exception):  # a damaged cache can fail in any way
        return jit(cache=True)(function)
    with suppress(Exception):
        FunctionCache(function).flush()
        return jit(cache=True)(function)
    return jit()(function)  # no folder is writable, so compile for this process alone
