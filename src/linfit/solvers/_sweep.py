"""The coordinate descent kernel, shared by the `cd` solver and by penalty paths."""

from collections.abc import Callable

from linfit.numerics.compiled import compiled
from linfit.numerics.linalg import Floats

_SIGNATURE = "i8(f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, i8)"


def sweeper() -> Callable[..., int]:
    kernel: Callable[..., int] = compiled(_sweeps, _SIGNATURE)
    return kernel


def _sweeps(
    gram: Floats,
    w: Floats,
    gradient: Floats,
    ridge: Floats,
    lasso: Floats,
    lower: Floats,
    upper: Floats,
    tolerance: float,
    most: int,
) -> int:
    """Minimise ½wᵀ(gram + ridge)w − bᵀw + lasso·|w| one coordinate at a time, in place; count the sweeps.

    `gradient` is gram·w − b and is kept current. After a full sweep only the active set (w ≠ 0) is swept
    until it settles. It ends when no move in a full sweep gains more than `tolerance`.
    """
    full = True
    for sweep in range(most):
        gain = 0.0
        for j in range(len(w)):
            curvature = gram[j, j] + ridge[j]
            if curvature <= 0 or (w[j] == 0 and not full):
                continue
            pull = gram[j, j] * w[j] - gradient[j]
            shrunk = pull - min(max(pull, -lasso[j]), lasso[j])
            shrunk *= abs(shrunk) > 1e-13 * lasso[j]  # a tie, as between equal columns, is an exact zero
            moved = min(max(shrunk / curvature, lower[j]), upper[j])
            change = moved - w[j]
            if change != 0:
                w[j] = moved
                gain = max(gain, curvature * change * change)
                row = gram[j]
                for k in range(len(w)):
                    gradient[k] += change * row[k]
        if gain <= tolerance and full:
            return sweep + 1
        full = gain <= tolerance
    return most
