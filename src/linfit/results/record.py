"""The released JSON: written from typed results, and read back into them.

A result's fields are its keys, in order. A field whose default is None is left out when it is None. NaN and
infinity are null. The tables below hold the exceptions.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import pyarrow.compute as pc

from linfit.inference.curvature import Eigenvalues
from linfit.notes import Note, note
from linfit.numerics.stacks import ByLabel
from linfit.reading import arrays
from linfit.results.fit import FitResult, FitSet, Result, SkippedFit
from linfit.results.run import Iterations, RunSummary
from linfit.solvers._driver import Status
from linfit.summary.counts import RowCounts

Record = dict[str, Any]

_MANY_GROUPS = 100
_KEYS = {"one_se": "1se"}
_INLINE = {("run", RunSummary), ("iterative", Iterations), ("raw", Eigenvalues)}  # their keys join their parent's


class _Field(NamedTuple):
    name: str
    key: str
    kind: Any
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
    if isinstance(value, SkippedFit):
        return _skipped(value)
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
    if not isinstance(result, FitSet) or len(result.groups) <= _MANY_GROUPS:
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


def result_of(record: Record) -> Result:
    """Raises ValueError, TypeError or KeyError if the record is damaged. Its notes come back as plain notes."""
    if "groups" not in record:
        result: FitResult = _typed(record, FitResult)
        return result
    groups = {label: _group(each) for label, each in record["groups"].items()}
    return FitSet(_typed(record["by"], str), _typed(record["notes"], list[Note]), ByLabel.of(groups))


def _keys_of(result: Any) -> Record:
    record: Record = {}
    kind: Any = type(result)
    for field in _fields(kind):
        value = getattr(result, field.name)
        if value is None and field.optional:
            continue
        if field.inline:
            record.update(to_record(value))
        else:
            record[field.key] = to_record(value)
    return record


def _skipped(fit: SkippedFit) -> Record:
    solver = {
        "name": None,
        "status": Status.SKIPPED.value,
        "reason": fit.reason,
        "iterations": 0,
        "seconds": 0.0,
        "gap": None,
    }
    return {
        "target": fit.target,
        "rows": to_record(fit.rows or {}),
        "dropped": [],
        "notes": [fit.reason],
        "coefficients": {},
        "statistics": {},
        "curvature": {},
        "solver": solver,
    }


def _group(record: Record) -> FitResult | SkippedFit:
    if record["solver"]["status"] == Status.SKIPPED:
        return SkippedFit(record["target"], _typed(record["rows"], RowCounts), _typed(record["solver"]["reason"], str))
    result: FitResult = _typed(record, FitResult)
    return result


@cache
def _fields(kind: Any) -> list[_Field]:
    hints = get_type_hints(kind)
    return [
        _Field(
            field.name,
            _KEYS.get(field.name, field.name),
            hints[field.name],
            field.default is None,
            (field.name, _without_none(hints[field.name])) in _INLINE or bool(field.metadata.get("inline")),
        )
        for field in fields(kind)
    ]


def _without_none(kind: Any) -> Any:
    return next(each for each in get_args(kind) if each is not NoneType) if isinstance(kind, UnionType) else kind


def _typed(value: Any, kind: Any) -> Any:
    if kind is Any or (value is None and isinstance(kind, UnionType)):
        return value
    kind = _without_none(kind)
    if kind is float and (value is None or type(value) in (int, float)):
        return math.nan if value is None else value
    if kind is Note:
        return note(_typed(value, str))
    if is_dataclass(kind):
        return _instance(_typed(value, dict), kind)
    if get_origin(kind) is dict:
        return {key: _typed(each, get_args(kind)[1]) for key, each in _typed(value, dict).items()}
    if get_origin(kind) is list:
        return [_typed(each, get_args(kind)[0]) for each in _typed(value, list)]
    if hasattr(kind, "_fields"):
        return kind(**{name: _typed(value[name], each) for name, each in get_type_hints(kind).items() if name in value})
    if issubclass(kind, Enum):
        return kind(value)
    if type(value) is not kind:
        raise TypeError("a value has the wrong type")
    return value


def _instance(record: Record, kind: Any) -> Any:
    """Keys that an earlier release did not write take their defaults."""
    values = {}
    for field in _fields(kind):
        if field.inline and _fields(_without_none(field.kind))[0].key in record:
            values[field.name] = _typed(record, field.kind)
        elif not field.inline and field.key in record:
            values[field.name] = _typed(record[field.key], field.kind)
    return kind(**values)
