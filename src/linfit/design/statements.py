"""Read statements about coefficients, such as `a + 2*b <= 1` or `a / b = 2`, for constraints and tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.design.binding import Binder
from linfit.design.expression import Expression, columns_in, compared_columns, degree, evaluate, slope
from linfit.design.syntax import Binding, Chain, Name, Node, Phrase, parse_list
from linfit.errors import DataError, quoted, suggestion
from linfit.numerics.linalg import Floats
from linfit.reading.column import Column, matches


@dataclass(frozen=True, eq=False)
class Statement:
    """difference (relation) 0. Its columns are the coefficients' places. A bare expression has no relation."""

    difference: Expression
    relation: str | None

    @property
    def is_linear(self) -> bool:
        return degree(self.difference) <= 1

    def at(self, coefficients: Floats) -> tuple[float, Floats]:
        """The difference, and its gradient."""
        places = sorted(set(map(int, columns_in(self.difference))))
        numbers = {str(place): coefficients[place] for place in places}
        gradient = np.zeros(len(coefficients))
        gradient[places] = slope(self.difference, numbers, {}, dict(zip(numbers, np.eye(len(places)), strict=True)))
        return float(evaluate(self.difference, numbers, {})), gradient


def statements(phrase: Phrase, names: Sequence[str]) -> list[Statement]:
    """One for each item between commas. `names` are the coefficients; one that is empty cannot be mentioned."""
    return [_statement(phrase, node, names) for node in parse_list(phrase, names)]


def find_term(name: str, names: Sequence[str], where: str = "") -> int:
    found = matches(name, filter(None, names))
    if len(found) != 1:
        raise DataError(f"{where}the model has no term {quoted(name.strip())}. {suggestion(name, filter(None, names))}")
    return names.index(found[0])


def _statement(phrase: Phrase, node: Node, names: Sequence[str]) -> Statement:
    def coefficient(name: Name) -> Column:
        return Column(str(find_term(name.name, names, f"{phrase.place(name.span)}: ")), "number")

    number = Binder(phrase, coefficient).number
    if isinstance(node, Chain) and node.binding is Binding.COMPARISON:
        if len(node.links) > 1:
            raise phrase.fault("it makes more than one comparison; write each by itself", node.span)
        relation, right = node.links[0]
        found = Statement(("-", number(node.first), number(right)), relation)
    else:
        found = Statement(number(node), None)
    if any(compared_columns(found.difference)):
        raise phrase.fault("it makes more than one comparison; write each by itself", node.span)
    if found.is_linear:
        constant, weights = found.at(np.zeros(len(names)))
        if not weights.any() or not np.isfinite([constant, *weights]).all():
            raise phrase.fault("it needs a term, and finite numbers")
    return found
