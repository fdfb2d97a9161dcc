"""The compiled loop that applies an update rule to batches of rows."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from linfit.numerics.compiled import compiled
from linfit.numerics.linalg import Floats, Integers

# update(w, gradient, state, rate, constants, t) changes w and the two rows of state in place.
Update = Callable[[Floats, Floats, Floats, float, Floats, int], None]
_UPDATE = "void(f8[::1], f8[::1], f8[:, ::1], f8, f8[::1], i8)"


@cache
def visitor(update: Update) -> Callable[..., int]:
    """`_visit` for one update rule."""
    from numba import types
    from numba.core.sigutils import normalize_signature

    vector, matrix = types.f8[::1], types.f8[:, ::1]
    rule: Any = types.FunctionType(types.void(*normalize_signature(_UPDATE)[0]))
    signature = types.i8(
        *(
            rule,
            matrix,
            types.i8[::1],
            types.i8,
            types.b1,
            vector,
            vector,
            matrix,
            types.f8,
            vector,
            types.i8,
        ),
        vector,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "First-class function")
        return partial(compiled(_visit, signature), compiled(update, _UPDATE, callback=True))


def _visit(
    update: Update,
    rows: Floats,
    order: Integers,
    batch: int,
    even: bool,
    ridge: Floats,
    w: Floats,
    state: Floats,
    rate: float,
    constants: Floats,
    t: int,
    total: Floats,
) -> int:
    """Update w from each batch's mean gradient, add each iterate to `total`, and return the new count t.

    If `even`, a short last batch counts by its share of a full one, so that every row weighs the same.
    """
    size = len(w)
    gradient = np.empty(size)
    for first in range(0, len(order), batch):
        last = min(first + batch, len(order))
        divisor = batch if even else last - first
        share = (last - first) / divisor
        for j in range(size):
            gradient[j] = share * ridge[j] * w[j]
        for position in range(first, last):
            i = order[position]
            fitted = 0.0
            for j in range(size):
                fitted += rows[i, j] * w[j]
            pull = (fitted - rows[i, size]) * rows[i, size + 1] / divisor
            for j in range(size):
                gradient[j] += pull * rows[i, j]
        t += 1
        update(w, gradient, state, rate, constants, t)
        for j in range(size):
            total[j] += w[j]
    return t
