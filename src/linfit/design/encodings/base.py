"""What every encoding offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from linfit import limits
from linfit.numerics.linalg import Floats
from linfit.numerics.twofold import Pair

Part = str | int  # names one of a variable's columns: by its level, or by the number that its encoding gives it
Settings = Mapping[str, float | tuple[float, ...] | bool]  # the arguments of a formula's function, after the first


@dataclass(frozen=True)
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
