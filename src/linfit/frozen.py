"""Frozen dataclasses that are quick to define."""

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


@overload
def frozen(kind: Class, /) -> Class: ...


@overload
def frozen(*, kw_only: bool) -> Callable[[Class], Class]: ...


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: Any = None, /, *, kw_only: bool = False) -> Any:
    """As `dataclass(frozen=True)`, which compiles six methods for each class.

    Over all of linfit's classes, that would be a fifth of a small fit's time. Here only `__init__` is compiled, and
    the other five are shared.
    """

    def decorate(kind: Any) -> Any:
        kind.__setattr__ = _set_once
        kind.__delattr__ = _refuse
        kind.__eq__ = _equal
        kind.__hash__ = _hash
        kind.__repr__ = _repr
        return dataclass(kind, eq=False, repr=False, kw_only=kw_only)

    return decorate if kind is None else decorate(kind)


def _set_once(self: Any, name: str, value: Any) -> None:
    if name in self.__dict__ or name not in self.__dataclass_fields__:
        _refuse(self, name)
    self.__dict__[name] = value


def _refuse(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot change {name!r}")


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def _equal(self: Any, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_compared(self))


def _repr(self: Any) -> str:
    values = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__name__}({values})"
