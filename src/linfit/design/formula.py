"""Read a formula in Wilkinson notation, and expand its operators as R does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from linfit import limits
from linfit.design.binding import Binder, check_functions, names_in
from linfit.design.syntax import (
    Binding,
    Brackets,
    Call,
    Chain,
    Dot,
    Name,
    Node,
    Number,
    Phrase,
    Prefix,
    operands,
    parse,
)
from linfit.design.variable import Variable, written_variable
from linfit.reading.values import Column

_MOST_PRODUCTS = 200 * limits.TERMS  # that an expansion may try, before equal ones are merged
_MOST_POWER = 99

Product = tuple[Variable, ...]
_Products = dict[frozenset[int], None]  # an ordered set; each variable is its number in order of appearance


@dataclass(frozen=True)
class Expansion:
    """The products of variables in each part of a formula, lower orders first."""

    exogenous: list[Product]
    intercept: bool
    endogenous: Sequence[Product] = ()
    instruments: Sequence[Product] = ()


@dataclass(frozen=True)
class Formula:
    """response ~ terms | absorbed | endogenous ~ instruments, of which only the terms are always there."""

    phrase: Phrase
    response: Node | None
    terms: Node
    absorbed: Node | None = None
    endogenous: Node | None = None
    instruments: Node | None = None

    @classmethod
    def read(cls, text: str) -> "Formula":
        phrase = Phrase(text, "the formula")
        sides = operands(parse(phrase), Binding.MODEL)
        response = None
        if isinstance(sides[0], Prefix) and sides[0].operator == "~":
            sides[0] = sides[0].operand
        elif len(sides) > 1:
            response = sides.pop(0)
            check_functions(phrase, response)
        terms, *more = operands(sides[0], Binding.BAR)
        if len(sides) > 2 or (len(sides) == 2 and not more):
            raise phrase.fault("it has more than one ~. Instruments are written as in y ~ x | price ~ z")
        endogenous, instruments = (more.pop(), sides[1]) if len(sides) == 2 else (None, None)
        if len(more) > 1:
            raise phrase.fault("absorbed effects stand in one part, as in y ~ x | a + b", more[1].span)
        formula = cls(phrase, response, terms, more[0] if more else None, endogenous, instruments)
        untyped = Binder(phrase, lambda name: Column(name.name, "number"), typed=False)
        formula.expand(lambda node: written_variable(untyped, node), [])
        return formula

    @property
    def names(self) -> list[Name]:
        """The columns that it mentions, other than as absorbed effects."""
        parts = (self.response, self.terms, self.endogenous, self.instruments)
        return [name for part in parts if part is not None for name in names_in(part)]

    @property
    def has_dot(self) -> bool:
        return _has_dot(self.terms)

    def expand(self, variable: Callable[[Name | Call], Variable], rest: Sequence[Variable]) -> Expansion:
        """`.` stands for `rest`."""
        expander = _Expander(self.phrase, variable, rest)
        exogenous, intercept = expander.side(self.terms)
        if self.endogenous is None or self.instruments is None:
            return Expansion(exogenous, intercept)
        return Expansion(exogenous, intercept, expander.part(self.endogenous), expander.part(self.instruments))


def absorbed_names(phrase: Phrase, node: Node) -> list[list[Name]]:
    """The columns of each factor in `a + b:c`. fixest's `b^c` is the same product."""
    factors = []
    for sign, term in _signed(node):
        parts = [each for part in operands(term, Binding.INTERACTION) for each in operands(part, Binding.POWER)]
        names = [part for part in parts if isinstance(part, Name)]
        if sign == "-" or len(names) < len(parts):
            raise phrase.fault(
                "absorbed effects are columns or their products, as in a + b:c. Instruments go as in y ~ x | p ~ z",
                term.span,
            )
        factors.append(names)
    return factors


def _signed(node: Node) -> list[tuple[str, Node]]:
    """The summands, each with its sign."""
    summands = [("+", node)]
    if isinstance(node, Chain) and node.binding is Binding.SUM:
        summands = [("+", node.first), *node.links]
    return summands


def _has_dot(node: Node) -> bool:
    match node:
        case Chain(operands=inner) | Brackets(items=inner):
            return any(map(_has_dot, inner))
        case Prefix(operand=operand):
            return _has_dot(operand)
    return isinstance(node, Dot)


class _Expander:
    def __init__(self, phrase: Phrase, variable: Callable[[Name | Call], Variable], rest: Sequence[Variable]) -> None:
        self._phrase = phrase
        self._variable = variable
        self._rest = rest
        self._numbers: dict[Variable, int] = {}
        self._work = 0

    def side(self, node: Node) -> tuple[list[Product], bool]:
        """The products of the outermost sum, which alone may begin with a sign or set the intercept."""
        products: _Products = {}
        intercept = True
        for place, (sign, term) in enumerate(_signed(node)):
            match term:
                case Prefix(operator="+" | "-") if not place:
                    sign, term = term.operator, term.operand
                case Prefix(operator="-", operand=Number(value=1)) if sign == "+":
                    sign, term = "-", term.operand
            if isinstance(term, Number) and term.value in (0, 1):
                intercept = (sign == "+") == (term.value == 1)
            else:
                products = self._combine(products, sign, self._products(term))
        return self._ordered(products), intercept

    def part(self, node: Node) -> list[Product]:
        return self._ordered(self._products(node))

    def _ordered(self, products: _Products) -> list[Product]:
        variables = list(self._numbers)
        return [tuple(variables[number] for number in sorted(each)) for each in sorted(products, key=len)]

    def _products(self, node: Node) -> _Products:
        match node:
            case Name() | Call():
                return self._alone([self._variable(node)])
            case Dot():
                return self._alone(self._rest)
            case Brackets(items=[inner]):
                return self._products(inner)
            case Chain(binding=Binding.POWER):
                return self._power(node)
            case Chain(binding=Binding.SUM | Binding.PRODUCT | Binding.INTERACTION, first=first, links=links):
                products = self._products(first)
                for operator, operand in links:
                    products = self._combine(products, operator, self._products(operand))
                return products
            case Number(value=0 | 1):
                reason = "this sets the intercept, so it stands alone and outside brackets: y ~ a * b - 1"
            case Prefix(operator="+" | "-"):
                reason = f"{node.operator} needs a term before it"
            case _:
                reason = "this cannot be a term; put arithmetic and conditions in I(), and odd names in `backticks`"
        raise self._phrase.fault(reason, node.span)

    def _alone(self, variables: Sequence[Variable]) -> _Products:
        return {frozenset([self._numbers.setdefault(each, len(self._numbers))]): None for each in variables}

    def _combine(self, left: _Products, operator: str, right: _Products) -> _Products:
        if operator == "+":
            return left | right
        if operator == "-":
            return {each: None for each in left if each not in right}
        if operator == "/":
            everything = {frozenset[int]().union(*left): None} if left else {}
            return left | self._cross(everything, right)
        crossed = self._cross(left, right)
        return crossed if operator == ":" else left | right | crossed

    def _cross(self, left: _Products, right: _Products) -> _Products:
        self._work += len(left) * len(right)
        if self._work > _MOST_PRODUCTS:
            raise self._phrase.fault(f"it expands past the limit of {limits.TERMS:,} terms")
        return {first | second: None for first in left for second in right}

    def _power(self, node: Chain) -> _Products:
        if isinstance(node.first, Name | Call):
            name = self._phrase.shown(node.first.span)
            raise self._phrase.fault(f"^ crosses terms and makes no power; write I({name}^2) or poly({name}, 2)")
        power = node.links[0][1]
        if not isinstance(power, Number) or power.value not in range(1, _MOST_POWER + 1):
            raise self._phrase.fault(f"^ takes a whole number from 1 to {_MOST_POWER}", power.span)
        products = base = self._products(node.first)
        for _ in range(min(int(power.value), len(base)) - 1):
            products = self._cross(products, base)
        return products
