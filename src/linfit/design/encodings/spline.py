"""Cubic splines on SciPy's B-splines, with the knots and the basis of R's `bs` and `ns`."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from linfit import limits
from linfit.design.encodings.base import NumericEncoding, Settings, ValueSample
from linfit.numerics.linalg import Floats

_DEGREE = 3
_NUDGE = 1 / 8  # of the way to the next knot, for a quantile that falls on an end of the range


@dataclass(frozen=True)
class Spline(NumericEncoding):
    """`df` columns that, with an intercept, span the cubic splines on some knots."""

    positional = ("df",)
    least_df: ClassVar[int]  # with no knots inside the range

    df: int
    knots: tuple[float, ...] | None = None  # inside the range; None until they are learned, unless they were given
    boundary: tuple[float, ...] | None = None  # the least and greatest training value

    @classmethod
    def written(cls, settings: Settings) -> Self:
        match dict(settings):
            case {"df": float(df), **rest} if not rest and df in range(cls.least_df, limits.SPLINE_DF + 1):
                return cls(int(df))
            case {"knots": float(knot), **rest} if not rest:
                return cls(cls.least_df + 1, (knot,))
            case {"knots": tuple(knots), **rest} if not rest and len(knots) <= limits.SPLINE_DF - cls.least_df:
                return cls(cls.least_df + len(knots), tuple(sorted(knots)))
        name = cls.functions[0]
        raise ValueError(
            f"write {name}(x, df), with df from {cls.least_df} to {limits.SPLINE_DF}, or {name}(x, knots=(a, b))"
        )

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        least, greatest = map(float, saved["boundary"])
        knots = tuple(map(float, saved["knots"]))
        spaced = np.diff([least, *knots, greatest])
        if len(knots) > limits.SPLINE_DF or not (0 < greatest - least < np.inf and (spaced >= 0).all()):
            raise ValueError("a spline's knots are not in order")
        return cls(cls.least_df + len(knots), knots, (least, greatest))

    def saved(self) -> dict[str, Any]:
        return {"knots": self.knots, "boundary": self.boundary}

    def variable_name(self, call: str, argument: str) -> str:
        return call

    @property
    def parts(self) -> tuple[int, ...]:
        return tuple(range(1, self.df + 1))

    @property
    def largest_value(self) -> float:
        return float(limits.MAGNITUDE ** (1 / _DEGREE))

    @property
    def needs_sample(self) -> bool:
        return self.boundary is None

    def learned(self, sample: ValueSample) -> Self:
        least, greatest = sample.least, sample.greatest
        if not least < greatest:
            raise ValueError("it has only one value")
        knots = self._quantiles(sample) if self.knots is None else self.knots
        if not all(least < knot < greatest for knot in knots):
            raise ValueError(f"its knots must lie inside its range, which is {least:g} to {greatest:g}")
        return replace(self, knots=knots, boundary=(least, greatest))

    def _quantiles(self, sample: ValueSample) -> tuple[float, ...]:
        knots = np.quantile(sample.values, np.linspace(0, 1, self.df - self.least_df + 2)[1:-1])
        above = knots[knots > sample.least].min(initial=sample.greatest)
        knots[knots <= sample.least] = sample.least + _NUDGE * (above - sample.least)
        below = knots[knots < sample.greatest].max(initial=sample.least)
        knots[knots >= sample.greatest] = sample.greatest - _NUDGE * (sample.greatest - below)
        return tuple(knots.tolist())

    def _curve(self, coefficients: Floats) -> Any:
        """The combination of B-splines with these coefficients."""
        from scipy import interpolate

        assert self.knots is not None and self.boundary is not None
        least, greatest = self.boundary
        sequence = np.concatenate([np.full(_DEGREE + 1, least), self.knots, np.full(_DEGREE + 1, greatest)])
        return interpolate.BSpline(sequence, coefficients, _DEGREE)

    @property
    def _all_but_first(self) -> Floats:
        """The coefficients of each B-spline but the first, which the intercept stands for."""
        return np.eye(self.df - self.least_df + _DEGREE + 1)[:, 1:]

    @abstractmethod
    def column(self, values: Floats, part: int) -> Floats: ...


@dataclass(frozen=True)
class BSpline(Spline):
    """Beyond the training range, the outermost cubic pieces go on."""

    kind = "bs"
    functions = ("bs",)
    least_df = _DEGREE

    def column(self, values: Floats, part: int) -> Floats:
        result: Floats = self._curve(self._all_but_first[:, part - 1])(values)
        return result


@dataclass(frozen=True)
class NaturalSpline(Spline):
    """Its second derivative is zero at both ends of the training range, and it is straight beyond them."""

    kind = "ns"
    functions = ("ns",)
    least_df = 1

    def column(self, values: Floats, part: int) -> Floats:
        assert self.boundary is not None
        curve = self._curve(self._coefficients[:, part - 1])
        inside = values.clip(self.boundary[0], self.boundary[1])
        end_slopes = curve(self.boundary, nu=1)
        result: Floats = curve(inside) + (values - inside) * np.where(values < inside, *end_slopes)
        return result

    @cached_property
    def _coefficients(self) -> Floats:
        """An orthonormal basis of the combinations that do not bend at the ends."""
        bends = self._curve(self._all_but_first)(self.boundary, nu=2)
        result: Floats = self._all_but_first @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
        return result
