"""How a variable becomes columns of the model matrix: as levels, powers or a spline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Self

import numpy as np

from linfit import limits
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats
from linfit.numerics.twofold import Pair

Part = str | int  # names one of a variable's columns: by its level, or by the number that its encoding gives it
Settings = Mapping[str, float | tuple[float, ...] | bool]  # the arguments of a formula's function, after the first
_DEGREE = 3
_NUDGE = 1 / 8  # of the way to the next knot, for a quantile that falls on an end of the range
__all__ = ["Categorical", "Encoding", "NumericEncoding", "Part", "Polynomial", "ValueSample"]


@dataclass(frozen=True, eq=False)
class ValueSample:
    """A variable's values, all of them or a random sample, with its exact range."""

    values: Floats
    least: float
    greatest: float


@dataclass(frozen=True)
class Encoding(ABC):
    """A rule that is written in a formula, learned from the training rows, saved, and replayed on new rows."""

    kind: ClassVar[str]  # its name in the model file
    functions: ClassVar[tuple[str, ...]]  # its names in a formula
    positional: ClassVar[tuple[str, ...]] = ()  # the settings that need no name

    @classmethod
    @abstractmethod
    def written(cls, settings: Settings) -> Self:
        """From a formula. Raises ValueError with the words that say how to write it."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `saved`."""

    @abstractmethod
    def saved(self) -> dict[str, Any]:
        """What the model file keeps, besides the kind."""

    @abstractmethod
    def has(self, part: object) -> bool:
        """Whether this could name one of its columns."""

    def variable_name(self, call: str, argument: str) -> str:
        """What to call the variable, given the whole call in the formula and its first argument."""
        return argument

    def label(self, name: str, part: Part) -> str:
        """The name of one column."""
        return f"{name}[{part}]"

    def effect_name(self, name: str) -> str:
        """The name of all its columns together."""
        return name


@dataclass(frozen=True)
class NumericEncoding(Encoding):
    """Columns that are functions of one number."""

    @property
    @abstractmethod
    def parts(self) -> tuple[int, ...]: ...

    @abstractmethod
    def column(self, values: Floats, part: int) -> Floats: ...

    @abstractmethod
    def slope(self, values: Floats, part: int) -> Floats:
        """The column's derivative."""

    def exact_column(self, values: Floats, part: int) -> Pair:
        """The column with its rounding errors, where they are known."""
        return Pair.of(self.column(values, part))

    @property
    def largest_value(self) -> float:
        """Beyond this, its columns would be too large."""
        return limits.MAGNITUDE

    @property
    def needs_sample(self) -> bool:
        """Whether it has yet to learn from the values."""
        return False

    def learned(self, sample: ValueSample) -> Self:
        """Raises ValueError with the reason why these values do not suit it."""
        return self

    def has(self, part: object) -> bool:
        return type(part) is int and part in self.parts


@dataclass(frozen=True)
class Polynomial(NumericEncoding):
    """(x − shift)ᵏ for each power k. The shift keeps high powers accurate, and reports undo it."""

    kind = "polynomial"
    functions = ("poly",)
    positional = ("degree",)

    powers: tuple[int, ...] = (1,)
    shift: float = 0.0

    @classmethod
    def of_degree(cls, degree: int) -> Self:
        return cls(tuple(range(1, degree + 1)))

    @classmethod
    def written(cls, settings: Settings) -> Self:
        degree = settings.get("degree")
        others = {name: value for name, value in settings.items() if name != "degree"}
        if (
            not isinstance(degree, float)
            or degree not in range(1, limits.DEGREE + 1)
            or others not in ({}, {"raw": True})
        ):
            raise ValueError(f"write poly(x, k), with one column and k from 1 to {limits.DEGREE}")
        return cls.of_degree(int(degree))

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        powers = tuple(saved["powers"])
        valid = powers and all(type(power) is int and 1 <= power <= limits.DEGREE for power in powers)
        if not valid or not abs(saved["shift"]) <= limits.MAGNITUDE ** (1 / max(powers)):
            raise ValueError("a power is out of range")
        return cls(powers, float(saved["shift"]))

    def saved(self) -> dict[str, Any]:
        return {"powers": self.powers, "shift": self.shift}

    @property
    def parts(self) -> tuple[int, ...]:
        return self.powers

    @property
    def largest_value(self) -> float:
        return float(limits.MAGNITUDE ** (1 / max(self.powers)))

    def column(self, values: Floats, part: int) -> Floats:
        return (values - self.shift) ** part if self.shift or part > 1 else values

    def slope(self, values: Floats, part: int) -> Floats:
        return part * (values - self.shift) ** (part - 1)

    def exact_column(self, values: Floats, part: int) -> Pair:
        return reduce(twofold.multiply, [twofold.exact_sum(values, -self.shift)] * part)

    def label(self, name: str, part: Part) -> str:
        return name if part == 1 or len(self.powers) == 1 else f"{name}^{part}"

    def effect_name(self, name: str) -> str:
        return f"poly({name}, {len(self.powers)})" if len(self.powers) > 1 else name


@dataclass(frozen=True)
class Categorical(Encoding):
    """Its levels are learned by the first pass, for each group, and are saved with that group's fit."""

    kind = "categorical"
    functions = ("C", "factor")

    @classmethod
    def written(cls, settings: Settings) -> Self:
        if settings:
            raise ValueError("C() takes the name of one column")
        return cls()

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls()

    def saved(self) -> dict[str, Any]:
        return {}

    def has(self, part: object) -> bool:
        return isinstance(part, str)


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

    def slope(self, values: Floats, part: int) -> Floats:
        result: Floats = self._curve(self._all_but_first[:, part - 1])(values, nu=1)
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

    def slope(self, values: Floats, part: int) -> Floats:
        assert self.boundary is not None
        result: Floats = self._curve(self._coefficients[:, part - 1])(
            values.clip(self.boundary[0], self.boundary[1]), nu=1
        )
        return result

    @cached_property
    def _coefficients(self) -> Floats:
        """An orthonormal basis of the combinations that do not bend at the ends."""
        bends = self._curve(self._all_but_first)(self.boundary, nu=2)
        result: Floats = self._all_but_first @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
        return result


_KINDS: tuple[type[Encoding], ...] = (Categorical, Polynomial, NaturalSpline, BSpline)


BY_FUNCTION = {function: kind for kind in _KINDS for function in kind.functions}


def restore(saved: Mapping[str, Any]) -> Encoding:
    """From a model file. Raises ValueError, TypeError or KeyError if it is damaged."""
    return {kind.kind: kind for kind in _KINDS}[saved["encoding"]].restore(saved)
