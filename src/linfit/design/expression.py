"""Arithmetic on columns, as trees over a closed list of operations. Nothing here runs a user's code."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from linfit import limits
from linfit.errors import UsageError, listed, quoted
from linfit.numerics.linalg import Floats

Expression = tuple[Any, ...]  # ("column", name), ("number", value) or (operation, *operands)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
}
_UNARY: dict[str, Callable[..., Any]] = {**FUNCTIONS, "negative": np.negative}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_BY_ARITY = {1: _UNARY, 2: _BINARY}
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_MOST_DEPTH = 5 * limits.FORMULA_NESTING
TOKEN = re.compile(
    r"\s*(?:`(?P<ticked>[^`]+)`|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>\.?[^\W\d][\w.\u0300-\u036f]*)(?P<call>\s*\()?|(?P<mark>\*\*|\S))"
)


def parse(text: str) -> Expression:
    """Read arithmetic with Python's parser, after hiding every column's name from it."""
    names: list[str] = []
    words = []
    for token in TOKEN.finditer(text):
        if token["call"]:
            if token["name"] not in (*FUNCTIONS, "I"):
                raise UsageError(
                    f"a formula cannot use {quoted(token['name'])} there. Its functions are {listed(FUNCTIONS)}; "
                    "I() holds arithmetic; C(), for levels, and poly() make whole terms. "
                    "Put odd column names in `backticks`."
                )
            words.append(f"{token['name']}(")
        elif name := token["ticked"] or token["name"]:
            words.append(f"v{len(names)}")
            names.append(name)
        elif token["number"]:
            words.append(repr(float(token["number"])))
        else:
            words.append({"^": "**"}.get(token["mark"], token["mark"] if token["mark"] in "**+-/()" else "?"))
    try:
        return _tree(ast.parse(" ".join(words), mode="eval").body, names, 0)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UsageError(
            f"cannot read {quoted(text.strip())} in the formula. Arithmetic takes + - * / ^ and brackets; "
            "put odd column names in `backticks`."
        ) from None


def _tree(node: ast.expr, names: list[str], depth: int) -> Expression:
    if depth > _MOST_DEPTH:
        raise UsageError(f"the formula chains more than the limit of {_MOST_DEPTH} operations in one term.")
    match node:
        case ast.Name(id=name) if name != "inf":
            return ("column", names[int(name[1:])])
        case ast.Constant(value=float(value)):
            return ("number", value)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            inner = _tree(operand, names, depth + 1)
            return ("negative", inner) if isinstance(sign, ast.USub) else inner
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _SYMBOLS:
            return (_SYMBOLS[type(operator)], _tree(left, names, depth + 1), _tree(right, names, depth + 1))
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in (*FUNCTIONS, "I"):
            inner = _tree(argument, names, depth + 1)
            return inner if name == "I" else (name, inner)
    raise ValueError


def restore(tree: Any, depth: int = 0) -> Expression:
    """An expression from its JSON form; ValueError if it is anything else."""
    match tree:
        case ["column", str(name)]:
            return ("column", name)
        case ["number", float(value) | int(value)] if math.isfinite(value):
            return ("number", float(value))
        case [str(operation), *operands] if depth <= _MOST_DEPTH and (operation in _BY_ARITY.get(len(operands), ())):
            return (operation, *(restore(each, depth + 1) for each in operands))
    raise ValueError("an expression is not valid")


def columns_in(expression: Expression) -> Iterator[str]:
    if expression[0] == "column":
        yield expression[1]
    elif expression[0] != "number":
        for operand in expression[1:]:
            yield from columns_in(operand)


def renamed(expression: Expression, rename: Callable[[str], str]) -> Expression:
    if expression[0] in ("column", "number"):
        return ("column", rename(expression[1])) if expression[0] == "column" else expression
    return (expression[0], *(renamed(operand, rename) for operand in expression[1:]))


def evaluate(expression: Expression, columns: Mapping[str, Floats]) -> Floats:
    """NaN wherever any step is undefined or overflows."""
    operation, *operands = expression
    if operation == "column":
        return columns[operands[0]]
    if operation == "number":
        return np.array(operands[0])
    with np.errstate(all="ignore"):
        values = _BY_ARITY[len(operands)][operation](*(evaluate(o, columns) for o in operands))
    return np.where(np.isfinite(values), values, np.nan)
