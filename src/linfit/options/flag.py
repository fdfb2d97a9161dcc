"""Describe one option, and turn a value for it into a plain and valid one."""

import math
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Number
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin

from linfit.errors import UsageError, listed

_NOUNS = {
    str: "text",
    Literal: "text",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    Sequence: "a list",
    Mapping: "a dictionary",
}
_PLURALS = {str: " of texts", int: " of whole numbers", float: " of numbers"}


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
    if_repeated: str = ""  # the remedy, if two values may be meant together, so that the last cannot simply win

    def accepted(self, name: str, value: Any, annotation: Any) -> Any:
        """The value as the plain Python type that its field is annotated with, once it is known to be valid."""
        try:
            plain = self._as_texts(value, annotation) if self.many else as_type(value, annotation)
        except (TypeError, ValueError, OverflowError):
            raise self._refusal(name, value, described(annotation)) from None
        if not self.many:
            self.check(name, plain)
        return plain

    def check(self, name: str, value: Any) -> None:
        if self.metavar == "COL" and value == "":
            raise UsageError(f"{name} takes the name of a column, but was given empty text.")
        if self.choices and value not in self.choices:
            raise self._refusal(name, value)
        if self.valid is not None and not (math.isfinite(value) and self.valid.holds(value)):
            raise self._refusal(name, value)

    @staticmethod
    def _as_texts(value: Any, annotation: Any) -> Any:
        """A repeatable option also takes one value without a list, and a mapping in place of `KEY=VALUE` texts."""
        try:
            return as_type(value, annotation | Mapping[str, str])
        except TypeError:
            return as_type([value], annotation)

    def _refusal(self, name: str, value: Any, expected: str = "") -> UsageError:
        if self.choices:
            return UsageError(f"{name} cannot be {_shown(value)}. Choose from {listed(self.choices)}.")
        if self.valid is not None:
            expected = f"{'a whole number' if self.kind is int else 'a number'} {self.valid.words}"
        elif self.metavar == "COL" and not self.many:
            return UsageError(f"{name} takes the name of a column, not {type(value).__name__}.")
        return UsageError(f"{name} cannot be {_shown(value)}: it must be {expected}.")


def _shown(value: Any) -> str:
    """Short, and on one line."""
    if isinstance(value, int) and value.bit_length() > 1000:
        return "so large"
    return " ".join(reprlib.repr(value).split())


def amount(value: float | str) -> tuple[float, bool]:
    """Its number, or NaN, and whether it ends in a per cent sign."""
    text = str(value).strip()
    try:
        return float(text.removesuffix("%")), text.endswith("%")
    except ValueError:
        return math.nan, False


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
    if value is None:
        return []
    return list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]


@dataclass(frozen=True)
class Checked:
    """A set of options that refuses invalid values as it is made, and holds the others as plain Python values.

    None stands for an option's default.
    """

    def __post_init__(self) -> None:
        flags = flags_of(self)
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name not in flags or value is field.default:
                continue
            if value is None:
                value = field.default
            else:
                value = flags[field.name].accepted(spelled(field.name), value, get_args(field.type)[0])
            object.__setattr__(self, field.name, value)

    def given(self, *names: str) -> list[str]:
        """The flags, among these fields, that differ from their defaults."""
        return [spelled(name) for name in names if self._differs(name)]

    def _differs(self, name: str) -> bool:
        value = getattr(self, name)
        if value is None or isinstance(value, str | int | float) or not isinstance(value, Collection):
            return bool(value != self.__dataclass_fields__[name].default)
        return len(value) > 0

    def refuse_together(self, these: Sequence[str], those: Sequence[str], why: str) -> None:
        if (first := self.given(*these)) and (second := self.given(*those)):
            raise UsageError(f"{first[0]} does not go with {second[0]}: {why}")

    def refuse_empty_lists(self, *names: str) -> None:
        """For lists of columns, which a shell variable that is not set would otherwise switch off."""
        for name in names:
            if self.given(name) and not "".join(as_list(getattr(self, name))).replace(",", "").strip():
                raise UsageError(f"{spelled(name)} takes the name of a column, but was given empty text.")

    def refuse_unless(self, condition: object, names: Sequence[str], needed: str) -> None:
        if not condition and (flags := self.given(*names)):
            raise UsageError(f"{flags[0]} needs {needed}.")


def as_type(value: Any, annotation: Any) -> Any:
    """Raises TypeError, ValueError or OverflowError if the value is of another kind."""
    if getattr(value, "ndim", None) == 0:  # one of NumPy's scalars
        value = value.item()
    choices = _choices(annotation)
    if type(value) in choices:
        choices = [type(value)]
    for kind in choices:
        with suppress(TypeError):
            return _converted(value, kind)
    raise TypeError(annotation)


def described(annotation: Any) -> str:
    """What an annotation accepts, in words."""
    nouns = []
    for kind in _choices(annotation):
        noun = _NOUNS.get(get_origin(kind) or kind)
        if noun is not None:
            nouns.append(noun + _PLURALS.get(get_args(kind)[-1], "") if get_args(kind) else noun)
    return listed(dict.fromkeys(nouns), last="or")


def _choices(annotation: Any) -> list[Any]:
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return [kind for kind in kinds if kind is not NoneType]


def _converted(value: Any, kind: Any) -> Any:
    origin = get_origin(kind) or kind
    if origin in (str, Literal):
        return _text(value)
    if origin is bool and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if origin in (int, float):
        return _number(value, origin)
    if origin is Mapping and isinstance(value, Mapping):
        keys, values = get_args(kind)
        return {_item(key, keys): _item(each, values) for key, each in value.items()}
    if origin is Sequence:
        if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping):
            raise TypeError(kind)
        return [_item(each, get_args(kind)[0]) for each in value]
    if isinstance(kind, ForwardRef):  # a class from a higher layer, known here only by name
        if any(base.__name__ == kind.__forward_arg__ for base in type(value).__mro__):
            return value
    elif origin is Any or isinstance(value, origin):
        return value
    raise TypeError(kind)


def _item(value: Any, annotation: Any) -> Any:
    """In a list or a dictionary, a number may stand for its text, as in `na=[-999]` or `reference={"year": 2007}`."""
    try:
        return as_type(value, annotation)
    except TypeError:
        if isinstance(value, Iterable) or not (isinstance(value, Number) or hasattr(value, "dtype")):
            raise
        return as_type(str(value), annotation)


def _text(value: Any) -> str:
    text = os.fspath(value)
    if not isinstance(text, str):
        raise TypeError(str)
    return text


def _number(value: Any, kind: type) -> float:
    if isinstance(value, bool | complex) or not isinstance(value, Number):
        raise TypeError(kind)
    number: Any = value
    if kind is float:
        return float(number)
    if not float(number).is_integer():
        raise TypeError(kind)
    return int(number)
