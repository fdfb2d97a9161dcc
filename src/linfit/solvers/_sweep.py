"""The compiled sweep of coordinate descent."""

from collections.abc import Callable

from linfit.numerics.compiled import compiled
from linfit.numerics.linalg import Floats

_SIGNATURE = "void(f8[:, ::1], f8[::1], b1, f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])"


def sweeper() -> Callable[..., None]:
    kernel: Callable[..., None] = compiled(_sweep, _SIGNATURE)
    return kernel


def _sweep(
    effects: Floats, kept: Floats, gram: bool, w: Floats, ridge: Floats, lasso: Floats, lower: Floats, upper: Floats
) -> None:
    """Minimise ½|Aw − t|² + ½ Σ ridge·w² + Σ lasso·|w| along each coordinate in turn, in place.

    Row j of `effects` is what a unit of wⱼ adds to `kept`, which is kept current. If `gram`, they are AᵀA and the
    gradient Aᵀ(Aw − t). Otherwise they are Aᵀ and the residual Aw − t.
    """
    for j in range(len(w)):
        effect = effects[j]
        if gram:
            curvature = effect[j]
            slope = kept[j]
        else:
            curvature = 0.0
            slope = 0.0
            for k in range(len(kept)):
                curvature += effect[k] * effect[k]
                slope += effect[k] * kept[k]
        if curvature + ridge[j] <= 0:
            continue
        pull = curvature * w[j] - slope
        shrunk = pull - min(max(pull, -lasso[j]), lasso[j])
        if abs(shrunk) <= 1e-13 * lasso[j]:  # a tie, as between equal columns, is an exact zero
            shrunk = 0.0
        moved = min(max(shrunk / (curvature + ridge[j]), lower[j]), upper[j])
        change = moved - w[j]
        if change != 0:
            w[j] = moved
            for k in range(len(kept)):
                kept[k] += change * effect[k]
