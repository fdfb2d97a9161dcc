"""Arithmetic on pairs of doubles (high + low), which carry about twice the digits of one."""

import math
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats


class Pair(NamedTuple):
    high: Floats
    low: Floats

    @classmethod
    def of(cls, values: Floats) -> "Pair":
        return cls(values, np.zeros_like(values))

    @property
    def transposed(self) -> "Pair":
        return Pair(self.high.T, self.low.T)


def exact_sum(a: Floats, b: Floats | float) -> Pair:
    """a + b with its rounding error (Knuth)."""
    high = a + b
    part = high - a
    return Pair(high, (a - (high - part)) + (b - part))


def add(a: Pair, b: Pair) -> Pair:
    high, low = exact_sum(a.high, b.high)
    return exact_sum(high, low + a.low + b.low)


def multiply(a: Pair, b: Pair) -> Pair:
    """The elementwise product (Dekker)."""
    high = a.high * b.high
    (a1, a2), (b1, b2) = _halves(a.high), _halves(b.high)
    error = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    return exact_sum(high, error + (a.high * b.low + a.low * b.high))


def matmul(a: Pair, b: Pair) -> Pair:
    """The matrix product, at BLAS speed (Ozaki's splitting).

    Both factors are cut into slices with so few bits that products of slices, and their sums over the
    inner index, are exact. Only the remainder, some 2⁻⁴⁰ of the whole, is rounded.
    """
    bits = (52 - math.ceil(math.log2(a.high.shape[1] + 1))) // 2
    # Slices are cut at one place for a whole row, so first give the inner index a common scale.
    balance = _ceiling(a.high, axis=0)
    a1, a2, a3 = _slices(a.high / balance, bits, axis=1)
    whole = b.high * balance.T
    b1, b2, b3 = _slices(whole, bits, axis=0)
    rest = a1 @ b3 + a2 @ (b2 + b3) + (a3 + a.low / balance) @ whole + a.high @ b.low
    return add(exact_sum(a1 @ b1, a1 @ b2), exact_sum(a2 @ b1, rest))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    upper = spread - (spread - values)
    return upper, values - upper


def _ceiling(matrix: Floats, axis: int) -> Floats:
    """The power of two above the largest magnitude along an axis."""
    result: Floats = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis, keepdims=True, initial=0))[1])
    return result


def _slices(matrix: Floats, bits: int, axis: int) -> tuple[Floats, Floats, Floats]:
    lever = _ceiling(matrix, axis) * (1.5 * 2.0 ** (52 - bits))
    first = (matrix + lever) - lever
    rest = matrix - first
    lever = lever * 2.0**-bits
    second = (rest + lever) - lever
    return first, second, rest - second
