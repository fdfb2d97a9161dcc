"""A stack is one value for many fits: each array or number in it has a leading axis, with a place for each fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import groupby
from typing import Any, Generic, TypeVar

import numpy as np

Value = TypeVar("Value")
Stack = TypeVar("Stack")


def take(value: Value, places: Any) -> Value:
    """The value of one fit, or the stack of some. It looks inside dataclasses and dictionaries."""
    found: Any = value
    if isinstance(value, np.ndarray | np.generic):
        found = found[places] if found.ndim else found
        found = found if found.ndim else found.item()
    elif isinstance(value, dict):
        found = {key: take(each, places) for key, each in value.items()}
    elif is_dataclass(value):
        found = type(found)(**{field.name: take(getattr(value, field.name), places) for field in fields(value)})
    result: Value = found
    return result


class ByLabel(Mapping[str, Value], Generic[Value, Stack]):
    """A value for each label. Some are given singly, and the others are taken from stacks when they are asked for."""

    def __init__(
        self,
        labels: Sequence[str],
        singles: Mapping[str, Value],
        members: Mapping[str, tuple[Stack, int]],
        value_of: Callable[[Stack], Value],
    ) -> None:
        self.singles = singles
        self._labels = [label for label in labels if label in singles or label in members]
        self._members = members
        self._value_of = value_of

    @classmethod
    def of(cls, singles: Mapping[str, Value]) -> "ByLabel[Value, Any]":
        return ByLabel(list(singles), singles, {}, lambda stack: stack)

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self.singles or label in self._members

    def __getitem__(self, label: str) -> Value:
        if label in self.singles:
            return self.singles[label]
        stack, place = self._members[label]
        return take(self._value_of(stack), place)

    def runs(self) -> Iterator[tuple[list[str], Any]]:
        """In order: one label with its value, or several with the stack of theirs."""
        for stack, run in groupby(self._labels, lambda label: self._members.get(label, (None,))[0]):
            labels = list(run)
            if stack is None:
                yield from (([label], self.singles[label]) for label in labels)
            else:
                yield labels, take(self._value_of(stack), np.array([self._members[label][1] for label in labels]))

    def mapped(self, of_single: Callable[[Value], Any], of_stack: Callable[[Stack], Any]) -> "ByLabel[Any, Stack]":
        singles = {label: of_single(each) for label, each in self.singles.items()}
        return ByLabel(self._labels, singles, self._members, of_stack)
