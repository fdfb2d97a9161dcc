"""The compiled loops that visit rows one by one. A loss enters them only as its derivative."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linfit.numerics.compiled import callback, compiled
from linfit.numerics.linalg import Floats
from linfit.objectives.losses import Derivative, Loss
from linfit.objectives.rows import Rows

# update(w, gradient, state, rate, constants, t) changes w and the two rows of state in place.
Update = Callable[[Floats, Floats, Floats, float, Floats, int], None]
_UPDATE = "void(f8[::1], f8[::1], f8[:, ::1], f8, f8[::1], i8)"
_DERIVATIVE = "f8(f8, f8, f8)"
_ROWS = f"FunctionType({_DERIVATIVE}), f8, f8[:, ::1], f8[:], f8[:], f8[:]"  # the types of `loop_arguments`


def loop_arguments(loss: Loss, rows: Rows) -> tuple[Any, ...]:
    """The first arguments of every loop."""
    return compiled_derivative(loss), loss.constant, rows.table, rows.y, rows.weights, rows.offset


def compiled_derivative(loss: Loss) -> Any:
    return callback(loss.scalar_derivative, _DERIVATIVE)


def compiled_update(update: Update) -> Any:
    return callback(update, _UPDATE)


def batch_loop() -> Callable[..., int]:
    rest = "i8, b1, f8[::1], f8[::1], f8[:, ::1], f8, f8[::1], i8, f8[::1], f8[:, ::1]"
    return compiled(_visit_batches, f"i8({_ROWS}, FunctionType({_UPDATE}), {rest})")


def corrected_loop() -> Callable[..., int]:
    rest = "f8[::1], f8[::1], f8, f8[::1], f8, f8[:, ::1], f8[:, ::1], i8"
    return compiled(_visit_corrected, f"i8({_ROWS}, {rest})")


def _visit_batches(
    derivative: Derivative,
    constant: float,
    x: Floats,
    y: Floats,
    weights: Floats,
    offset: Floats,
    update: Update,
    batch: int,
    even: bool,
    ridge: Floats,
    w: Floats,
    state: Floats,
    rate: float,
    constants: Floats,
    t: int,
    total: Floats,
    visited: Floats,
) -> int:
    """Update w from each batch's mean gradient, add each iterate to `total`, and return the new count t.

    If `even`, a short last batch counts by its share of a full one, so that every row weighs the same.
    `visited` takes the run's iterates for as long as it has room.
    """
    size = len(w)
    gradient = np.empty(size)
    for first in range(0, len(y), batch):
        last = min(first + batch, len(y))
        divisor = batch if even else last - first
        share = (last - first) / divisor
        for j in range(size):
            gradient[j] = share * ridge[j] * w[j]
        for i in range(first, last):
            predictor = offset[i]
            for j in range(size):
                predictor += x[i, j] * w[j]
            score = derivative(predictor, y[i], constant) * weights[i] / divisor
            for j in range(size):
                gradient[j] += score * x[i, j]
        update(w, gradient, state, rate, constants, t + 1)
        for j in range(size):
            total[j] += w[j]
        if t < len(visited):
            for j in range(size):
                visited[t, j] = w[j]
        t += 1
    return t


def _visit_corrected(
    derivative: Derivative,
    constant: float,
    x: Floats,
    y: Floats,
    weights: Floats,
    offset: Floats,
    remembered: Floats,
    mean: Floats,
    renewal: float,
    w: Floats,
    rate: float,
    limits: Floats,
    visited: Floats,
    t: int,
) -> int:
    """Take a proximal step along each row's gradient, less the one remembered for it, plus the mean of all those.

    A row's gradient is remembered as its weighted derivative. The new one replaces it, and moves `mean` by `renewal`
    times the change. The rows of `limits` are the ridge, the lasso, and the lower and upper bounds.
    """
    size = len(w)
    for i in range(len(y)):
        predictor = offset[i]
        for j in range(size):
            predictor += x[i, j] * w[j]
        score = derivative(predictor, y[i], constant) * weights[i]
        change = score - remembered[i]
        remembered[i] = score
        for j in range(size):
            moved = w[j] - rate * (change * x[i, j] + mean[j] + limits[0, j] * w[j])
            shrink = rate * limits[1, j]
            moved -= min(max(moved, -shrink), shrink)
            w[j] = min(max(moved, limits[2, j]), limits[3, j])
            mean[j] += renewal * change * x[i, j]
        if t < len(visited):
            for j in range(size):
                visited[t, j] = w[j]
        t += 1
    return t
