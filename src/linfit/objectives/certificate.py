"""What is proved about a point: how far its objective can be above the minimum."""

from typing import NamedTuple

from linfit.numerics.linalg import EPSILON

FLOOR = 1e-10  # an exact fit has f* = 0, so gaps are relative to at least this share of f with no slopes
ROUNDING = 4 * EPSILON


class Certificate(NamedTuple):
    """The objective's value at a point, and an upper bound on its gap (f − f*)/f*."""

    value: float
    gap: float
    exact: bool  # the excess is no more than rounding would cause
    least: float = 0.0  # a lower bound on f*, if it can tighten the gaps of earlier points


class NoMinimum(Exception):
    """Raised by a referee that has proved that the objective falls for ever along some direction."""
