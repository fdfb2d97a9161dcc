"""Powers of a number. A plain numeric column is the first power alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

from linfit import limits
from linfit.design.encodings.base import NumericEncoding, Part, Settings
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats
from linfit.numerics.twofold import Pair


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

    def exact_column(self, values: Floats, part: int) -> Pair:
        return reduce(twofold.multiply, [twofold.exact_sum(values, -self.shift)] * part)

    def label(self, name: str, part: Part) -> str:
        return name if part == 1 or len(self.powers) == 1 else f"{name}^{part}"

    def effect_name(self, name: str) -> str:
        return f"poly({name}, {len(self.powers)})" if len(self.powers) > 1 else name
