"""Describe one option, and check a value against that description."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from linfit.errors import UsageError, listed


@dataclass(frozen=True)
class Range:
    """The numbers that an option accepts."""

    words: str
    holds: Callable[[float], bool]


POSITIVE = Range("above 0", lambda x: x > 0)
NOT_NEGATIVE = Range("0 or more", lambda x: x >= 0)
FRACTION = Range("between 0 and 1, both excluded", lambda x: 0 < x < 1)
BELOW_ONE = Range("at least 0 and below 1", lambda x: 0 <= x < 1)


def between(low: int, high: int) -> Range:
    return Range(f"from {low} to {high:,}", lambda x: low <= x <= high)


@dataclass(frozen=True)
class Flag:
    """An option's type, valid values and help. It lives in a dataclass field's `Annotated` type."""

    panel: str
    help: str
    kind: type = str
    metavar: str | None = None
    short: str | None = None
    many: bool = False
    choices: Sequence[str] = ()
    valid: Range | None = None

    def check(self, name: str, value: Any) -> None:
        if self.metavar == "COL" and not isinstance(value, str):
            raise UsageError(f"{name} takes the name of a column, not {type(value).__name__}.")
        if self.choices and value not in self.choices:
            raise UsageError(f"{name} cannot be {value!r}. Choose from {listed(self.choices)}.")
        if self.valid is not None:
            number = not isinstance(value, str) and math.isfinite(value)
            if not (number and self.valid.holds(value) and (self.kind is not int or value == int(value))):
                noun = "a whole number" if self.kind is int else "a number"
                raise UsageError(f"{name} cannot be {value}: it must be {noun} {self.valid.words}.")


def spelled(name: str) -> str:
    """The flag of a field: `--max-iter` for `max_iter`."""
    return "--" + name.replace("_", "-")


def flags_of(options: Any) -> dict[str, Flag]:
    """The described fields of a dataclass, by name."""
    return {
        field.name: note
        for field in fields(options)
        for note in getattr(field.type, "__metadata__", ())
        if isinstance(note, Flag)
    }


def as_list(value: Any) -> list[Any]:
    """A repeatable option's values. A mapping stands for `KEY=VALUE` texts."""
    if isinstance(value, Mapping):
        return [f"{key}={each}" for key, each in value.items()]
    return [] if value is None else [value] if isinstance(value, str) else list(value)


@dataclass(frozen=True)
class Checked:
    """A set of options that refuses invalid values as it is made."""

    def __post_init__(self) -> None:
        for name, flag in flags_of(self).items():
            if (value := getattr(self, name)) is not None and not flag.many:
                flag.check(spelled(name), value)

    def given(self, *names: str) -> list[str]:
        """The flags, among these fields, that differ from their defaults."""
        defaults = {field.name: field.default for field in fields(self)}
        values = {name: getattr(self, name) for name in names}
        return [
            spelled(name)
            for name, value in values.items()
            if (len(value) if isinstance(value, Collection) and not isinstance(value, str) else value != defaults[name])
        ]

    def refuse_together(self, these: Sequence[str], those: Sequence[str], why: str) -> None:
        if (first := self.given(*these)) and (second := self.given(*those)):
            raise UsageError(f"{first[0]} does not go with {second[0]}: {why}")

    def refuse_unless(self, condition: object, names: Sequence[str], needed: str) -> None:
        if not condition and (flags := self.given(*names)):
            raise UsageError(f"{flags[0]} needs {needed}.")
