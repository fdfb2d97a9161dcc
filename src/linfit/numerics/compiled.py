"""Compile loops with numba on first use, and keep the machine code on disk. Without numba, Python runs them."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from linfit.extras import require

SLOWDOWN = 200  # of a loop that is not compiled
_MOST_INTERPRETED = 100_000  # numbers that such a loop may visit in an iteration
_FAST = {"reassoc", "contract"}  # lets sums vectorise, and keeps infinities and NaN meaningful


@cache
def can_compile() -> bool:
    return find_spec("numba") is not None


def check_affordable(cells: int) -> None:
    if cells > _MOST_INTERPRETED:
        require("numba", "fast", "on so large a table, this solver")


@cache
def compiled(function: Callable[..., Any], signature: str) -> Callable[..., Any]:
    """The machine-code form of a plain Python function."""
    if not can_compile():
        return function
    import numba

    loop: Callable[..., Any] = _compile(numba.njit, function, signature, nogil=True)
    return loop


@cache
def callback(function: Callable[..., Any], signature: str) -> Any:
    """The same, to be passed to other compiled code."""
    if not can_compile():
        return function
    import numba
    from numba.extending import typeof_impl

    code = _compile(numba.cfunc, function, signature)
    with warnings.catch_warnings(action="ignore", category=numba.NumbaExperimentalFeatureWarning):
        kind = numba.typeof(code)

    class Callback(numba.types.WrapperAddressProtocol):  # type: ignore[misc]
        def __wrapper_address__(self) -> Any:
            return code.address

        def signature(self) -> Any:
            return kind.signature

    typeof_impl.register(Callback)(lambda *_: kind)  # working it out at each call costs as much as a small epoch
    return Callback()


def _compile(decorator: Any, function: Callable[..., Any], signature: str, **options: bool) -> Any:
    import numba

    def jit(cache: bool) -> Any:
        return decorator(signature, cache=cache, fastmath=_FAST, error_model="numpy", **options)(function)

    with warnings.catch_warnings(action="ignore", category=numba.NumbaExperimentalFeatureWarning):
        if not function.__closure__:  # the cache would not notice a change in the functions that a closure calls
            with suppress(Exception):  # it may be damaged, or no folder may be writable
                return jit(cache=True)
        return jit(cache=False)
