"""Read linear statements about coefficients, such as `a + 2*b <= 1`, for constraints and tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.design.syntax import Binding, Brackets, Chain, Name, Node, Number, Phrase, Prefix, parse_list
from linfit.errors import DataError, quoted, suggestion
from linfit.numerics.linalg import Floats
from linfit.reading.column import matches


@dataclass(frozen=True, eq=False)
class Statement:
    """weights·coefficients (relation) constant. A bare expression has no relation."""

    weights: Floats
    relation: str | None
    constant: float


def statements(phrase: Phrase, names: Sequence[str]) -> list[Statement]:
    """One for each item between commas. `names` are the coefficients; one that is empty cannot be mentioned."""
    return [_statement(phrase, node, names) for node in parse_list(phrase, names)]


def find_term(name: str, names: Sequence[str], where: str = "") -> int:
    found = matches(name, filter(None, names))
    if len(found) != 1:
        raise DataError(f"{where}the model has no term {quoted(name.strip())}. {suggestion(name, filter(None, names))}")
    return names.index(found[0])


def _statement(phrase: Phrase, node: Node, names: Sequence[str]) -> Statement:
    relation = None
    difference: Floats
    with np.errstate(all="ignore"):
        if isinstance(node, Chain) and node.binding is Binding.COMPARISON:
            if len(node.links) > 1:
                raise phrase.fault("it makes more than one comparison; write each by itself", node.span)
            relation, right = node.links[0]
            difference = _sum(phrase, node.first, names) - _sum(phrase, right, names)
        else:
            difference = _sum(phrase, node, names)
    if not difference[:-1].any() or not np.isfinite(difference).all():
        raise phrase.fault("it needs a term, and finite numbers")
    return Statement(difference[:-1], relation, float(-difference[-1]) + 0.0)


def _sum(phrase: Phrase, node: Node, names: Sequence[str]) -> Floats:
    """The weight of each coefficient, then the constant."""
    match node:
        case Name(name=name):
            return np.eye(1, len(names) + 1, find_term(name, names, f"{phrase.place(node.span)}: ")).ravel()
        case Number(value=value):
            return np.append(np.zeros(len(names)), value)
        case Brackets(items=[inner]) | Prefix(operator="+", operand=inner):
            return _sum(phrase, inner, names)
        case Prefix(operator="-", operand=inner):
            return -_sum(phrase, inner, names)
        case Chain(binding=Binding.SUM | Binding.PRODUCT, first=first, links=links):
            total: Floats | None = _sum(phrase, first, names)
            for operator, operand in links:
                total = None if total is None else _apply(total, operator, _sum(phrase, operand, names))
            if total is not None:
                return total
    raise phrase.fault("each side must be a sum of terms times numbers, as in a + 2*b", node.span)


def _apply(left: Floats, operator: str, right: Floats) -> Floats | None:
    """None if the result is not linear."""
    if operator in "+-":
        return left + right if operator == "+" else left - right
    if not right[:-1].any():
        scaled: Floats = left * right[-1] if operator == "*" else left / right[-1]
        return scaled
    return right * float(left[-1]) if operator == "*" and not left[:-1].any() else None
