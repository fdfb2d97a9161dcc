"""Turn a caller's value, such as a NumPy number or array, into the plain Python type of an annotation."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Number
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin

from linfit.errors import listed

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
