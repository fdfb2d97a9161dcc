"""Arithmetic and conditions on columns, as trees over a closed list of operations."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from linfit.design.syntax import FUNCTION_NAMES, MOST_DEPTH
from linfit.numerics.linalg import Floats
from linfit.reading.values import Levels

# ("column", name) is read as numbers and ("level", name) as text. ("number", value) and ("text", value) are
# constants. All others are (operation, *operands).
Expression = tuple[Any, ...]
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in FUNCTION_NAMES}
_UNARY: dict[str, Callable[..., Any]] = {**FUNCTIONS, "negative": np.negative, "not": lambda truth: 1 - truth}
_DERIVATIVES: dict[str, Callable[..., Any]] = {
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "negative": lambda x: -1.0,
}
_PARTIALS: dict[str, Callable[..., Any]] = {
    "+": lambda a, b: (1.0, 1.0),
    "-": lambda a, b: (1.0, -1.0),
    "*": lambda a, b: (b, a),
    "/": lambda a, b: (1 / b, -a / b / b),
    "^": lambda a, b: (b * a ** (b - 1), np.log(a) * a**b),
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_DECISIVE = {"and": 0.0, "or": 1.0}  # the value of one operand that settles the result
_LEAVES = ("column", "level", "number", "text")


def is_condition(expression: Expression) -> bool:
    return expression[0] in (*_COMPARISONS, *_DECISIVE, "not", "in")


def restore(tree: Any, depth: int = 0) -> Expression:
    """An expression from its JSON form; ValueError if it is anything else."""
    match tree:
        case ["column", str(name)]:
            return ("column", name)
        case ["number", float(value) | int(value)] if math.isfinite(value):
            return ("number", float(value))
        case [str(operation), *operands] if depth <= MOST_DEPTH and _takes(operation, len(operands)):
            if operation in (*_COMPARISONS, "in") and all(map(_is_text, operands)):
                return (operation, *map(tuple, operands))
            return (operation, *(restore(each, depth + 1) for each in operands))
    raise ValueError("an expression is not valid")


def columns_in(expression: Expression, kind: str = "column") -> Iterator[str]:
    """The columns that it reads as numbers, or with the kind `level`, as text."""
    if expression[0] == kind:
        yield expression[1]
    elif expression[0] not in _LEAVES:
        for operand in expression[1:]:
            yield from columns_in(operand, kind)


def compared_columns(expression: Expression) -> Iterator[str]:
    """The columns of numbers that take part in a comparison."""
    if is_condition(expression):
        yield from columns_in(expression)
    elif expression[0] not in _LEAVES:
        for operand in expression[1:]:
            yield from compared_columns(operand)


def ordered_texts(expression: Expression) -> Iterator[str]:
    """The columns of text that are compared by their order."""
    if expression[0] in ("<", "<=", ">", ">=") and _is_text(expression[1]):
        yield from columns_in(expression, "level")
    elif expression[0] not in _LEAVES:
        for operand in expression[1:]:
            yield from ordered_texts(operand)


def evaluate(expression: Expression, numbers: Mapping[str, Floats], levels: Mapping[str, Levels]) -> Floats:
    """NaN wherever any step is undefined or overflows."""
    operation, *operands = expression
    if operation == "column":
        return numbers[operands[0]]
    if operation == "number":
        return np.array(operands[0])
    if _is_text(operands[0]):
        values = _ranks(operands, levels)
    else:
        values = [evaluate(operand, numbers, levels) for operand in operands]
    if operation in _DECISIVE:
        settled = reduce(np.logical_or, (each == _DECISIVE[operation] for each in values))
        return np.where(settled, _DECISIVE[operation], reduce(np.maximum, values))
    if operation in _COMPARISONS or operation == "in":
        compare = _COMPARISONS.get(operation, np.equal)
        holds = reduce(np.logical_or, (compare(values[0], other) for other in values[1:]))
        return np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, holds)
    with np.errstate(all="ignore"):
        result = (_UNARY if len(values) == 1 else _ARITHMETIC)[operation](*values)
    return np.where(np.isfinite(result), result, np.nan)


@np.errstate(all="ignore")
def slope(
    expression: Expression, numbers: Mapping[str, Floats], levels: Mapping[str, Levels], moves: Mapping[str, Any]
) -> Any:
    """Its derivative, where each column of `moves` has that derivative and the others none. A condition is flat."""
    operation, *operands = expression
    if operation == "column":
        return moves.get(operands[0], 0.0)
    if is_condition(expression) or moves.keys().isdisjoint(columns_in(expression)):
        return 0.0
    values = [evaluate(each, numbers, levels) for each in operands]
    partials = _PARTIALS[operation](*values) if len(values) == 2 else [_DERIVATIVES[operation](*values)]
    inner = (slope(each, numbers, levels, moves) for each in operands)
    return sum(np.where(own == 0, 0.0, partial * own) for partial, own in zip(partials, inner, strict=True))


def degree(expression: Expression) -> float:
    """0 if it is constant, 1 if it is linear in its columns, and otherwise more."""
    operation, *operands = expression
    if operation in _LEAVES:
        return float(operation != "number")
    degrees = list(map(degree, operands))
    if operation in ("+", "-", "negative") or not any(degrees) or (operation == "/" and not degrees[1]):
        return max(degrees)
    return sum(degrees) if operation == "*" else math.inf


def _takes(operation: str, count: int) -> bool:
    if operation in (*_DECISIVE, "in"):
        return count >= 2
    return count == 1 if operation in _UNARY else count == 2 and operation in (*_ARITHMETIC, *_COMPARISONS)


def _is_text(tree: Any) -> bool:
    match tree:
        case ["level" | "text", str()]:
            return True
    return False


def _ranks(operands: Sequence[Expression], levels: Mapping[str, Levels]) -> list[Floats]:
    """Texts as their places in code-point order, so that they compare as numbers do."""
    texts = {text for kind, name in operands for text in (levels[name].names if kind == "level" else [name])}
    rank = {text: float(place) for place, text in enumerate(sorted(texts))}

    def ranked(column: Levels) -> Floats:
        result: Floats = np.array([*map(rank.get, column.names), np.nan])[column.codes]
        return result

    return [ranked(levels[name]) if kind == "level" else np.array(rank[name]) for kind, name in operands]
