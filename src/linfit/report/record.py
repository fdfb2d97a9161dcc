"""Typed results as JSON.

A result's fields are its keys, in order. A field whose default is None is left out when it is None. NaN and
infinity are null. A field's metadata may give it another `key`, or put its own keys `inline` among its parent's.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import pyarrow.compute as pc

from linfit.errors import Note
from linfit.numerics.stacks import ByLabel
from linfit.reading import arrays

Record = dict[str, Any]

_MANY_GROUPS = 100


class _Field(NamedTuple):
    name: str
    key: str
    optional: bool  # left out when None
    inline: bool


def to_record(value: Any) -> Any:
    """Plain dictionaries, lists, texts and finite numbers."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Note):
        return value.text
    if hasattr(value, "as_record"):
        return to_record(value.as_record())
    if is_dataclass(value):
        return _keys_of(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: to_record(each) for key, each in value.items()}
    return [to_record(each) for each in value] if isinstance(value, list | tuple) else value


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(to_record(value), indent=indent, allow_nan=False) + "\n"


def json_parts(result: Any) -> Iterator[str]:
    """The text of a result. That of many groups is not indented, and is made a stack at a time."""
    if len(getattr(result, "groups", ())) <= _MANY_GROUPS:
        yield as_json(result, indent=2)
        return
    yield as_json(replace(result, groups=ByLabel.of({}))).removesuffix("}}\n")
    for number, (labels, fits) in enumerate(result.groups.runs()):
        yield ", " * bool(number) + _members(labels, to_record(fits))
    yield "}}\n"


def _members(labels: list[str], record: Record) -> str:
    """Each label with its record, where an array in the record has a number for each label."""
    columns: list[arrays.Array] = []
    blank = os.urandom(16).hex()

    def set_aside(values: Any) -> str:
        columns.append(arrays.shortest_texts(values, "null"))
        return blank

    first, *texts = f": {json.dumps(record, allow_nan=False, default=set_aside)}".split(f'"{blank}"')
    named = [json.dumps(label) + first for label in labels]
    if not columns:
        return ", ".join(named)
    pieces = [arrays.from_texts(named)]
    for column, text in zip(columns, texts, strict=True):
        pieces += [column, arrays.scalar(text)]
    return ", ".join(pc.binary_join_element_wise(*pieces, arrays.scalar("")).to_pylist())


def _keys_of(result: Any) -> Record:
    record: Record = {}
    kind: Any = type(result)
    for field in fields_of(kind):
        value = getattr(result, field.name)
        if value is None and field.optional:
            continue
        if field.inline:
            record.update(to_record(value))
        else:
            record[field.key] = to_record(value)
    return record


@cache
def fields_of(kind: Any) -> list[_Field]:
    return [
        _Field(each.name, each.metadata.get("key", each.name), each.default is None, "inline" in each.metadata)
        for each in fields(kind)
    ]
