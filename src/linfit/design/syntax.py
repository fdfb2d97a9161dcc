"""The one parser, for formulas, conditions, weights, constraints and tests. It only builds a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

from linfit import limits
from linfit.design.tokens import Kind, Phrase, Span, Token, tokens_of

MOST_DEPTH = 5 * limits.FORMULA_NESTING


class Binding(IntEnum):
    """How tightly operators hold their operands, loosest first. The order is R's."""

    MODEL = 1
    BAR = 2
    OR = 3
    AND = 4
    NOT = 5
    COMPARISON = 6
    SUM = 7
    PRODUCT = 8
    INTERACTION = 9
    POWER = 10


_BINDINGS = {
    "~": Binding.MODEL,
    "|": Binding.BAR,
    "or": Binding.OR,
    "and": Binding.AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not in"), Binding.COMPARISON),
    **dict.fromkeys("+-", Binding.SUM),
    **dict.fromkeys("*/", Binding.PRODUCT),
    ":": Binding.INTERACTION,
    "^": Binding.POWER,
}


@dataclass(frozen=True)
class Name:
    span: Span
    name: str


@dataclass(frozen=True)
class Number:
    span: Span
    value: float


@dataclass(frozen=True)
class Text:
    span: Span
    text: str


@dataclass(frozen=True)
class Dot:
    span: Span


@dataclass(frozen=True)
class Call:
    span: Span
    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Brackets:
    """One item in brackets, or a list of several."""

    span: Span
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Prefix:
    span: Span
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Chain:
    """Operands joined by operators of one binding, to be taken from the left: `a - b + c`."""

    span: Span
    binding: Binding
    first: "Node"
    links: tuple[tuple[str, "Node"], ...]

    @property
    def operands(self) -> list["Node"]:
        return [self.first, *(operand for _, operand in self.links)]


Node: TypeAlias = Name | Number | Text | Dot | Call | Brackets | Prefix | Chain


def parse(phrase: Phrase) -> Node:
    items = parse_list(phrase)
    if len(items) > 1:
        raise phrase.fault("a comma stands outside any brackets", items[1].span)
    return items[0]


def parse_list(phrase: Phrase, terms: Sequence[str] | None = None) -> tuple[Node, ...]:
    """Items separated by commas. With `terms`, the names are those of coefficients, and may hold any character."""
    parser = _Parser(phrase, tokens_of(phrase, terms))
    items = parser.items()
    parser.expect_end()
    return items


def operands(node: Node, binding: Binding) -> list[Node]:
    """The operands of a chain of this binding, or else the node alone."""
    return node.operands if isinstance(node, Chain) and node.binding is binding else [node]


class _Parser:
    """Precedence climbing."""

    def __init__(self, phrase: Phrase, tokens: list[Token]) -> None:
        self._phrase = phrase
        self._tokens = tokens
        self._position = 0
        self._depth = 0
        self._open_brackets = 0

    def items(self) -> tuple[Node, ...]:
        found = [self._expression(Binding.MODEL)]
        while self._next.is_mark(","):
            self._take()
            found.append(self._expression(Binding.MODEL))
        return tuple(found)

    def expect_end(self) -> None:
        if self._next.kind is not Kind.END:
            raise self._unexpected()

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _span_from(self, start: int) -> Span:
        return Span(start, self._tokens[self._position - 1].span.end)

    def _next_binding(self) -> Binding | None:
        return _BINDINGS.get(self._next.text) if self._next.kind in (Kind.MARK, Kind.WORD) else None

    def _expression(self, loosest: Binding) -> Node:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise self._phrase.fault(f"it chains more than the limit of {MOST_DEPTH} operations")
        start = self._next.span.start
        node = self._operand(loosest)
        while (binding := self._next_binding()) is not None and binding >= loosest:
            links = []
            while self._next_binding() is binding:
                operator = self._take().text
                links.append((operator, self._expression(Binding(min(binding + 1, Binding.POWER)))))
            node = Chain(self._span_from(start), binding, node, tuple(links))
        self._depth -= 1
        return node

    def _operand(self, loosest: Binding) -> Node:
        token = self._next
        if token.is_mark("+", "-", "~", "not") or self._is_negation():
            self._take()
            binding = {"~": Binding.BAR, "not": Binding.NOT}.get(token.text, Binding.PRODUCT)
            operand = self._expression(max(binding, loosest))
            return Prefix(self._span_from(token.span.start), token.text, operand)
        if token.is_mark("("):
            items = self._bracketed()
            return Brackets(self._span_from(token.span.start), items)
        if token.is_mark("."):
            return Dot(self._take().span)
        if token.kind is Kind.NUMBER:
            return Number(self._take().span, float(token.text))
        if token.kind is Kind.TEXT:
            return Text(self._take().span, token.text)
        if token.kind in (Kind.WORD, Kind.NAME):
            self._take()
            if token.kind is Kind.WORD and self._next.is_mark("("):
                arguments = self._bracketed()
                return Call(self._span_from(token.span.start), token.text, arguments)
            return Name(token.span, token.text)
        if token.kind is Kind.END or self._next_binding() is not None or token.is_mark(")", ","):
            raise self._phrase.fault("a term or a value is lacking", token.span)
        raise self._unexpected()

    def _is_negation(self) -> bool:
        """`not` is an operator only before an operand, so a column may still have that name."""
        if self._next.kind is not Kind.WORD or self._next.text != "not":
            return False
        after = self._tokens[self._position + 1]
        return after.is_mark("(") or after.kind not in (Kind.MARK, Kind.END)

    def _bracketed(self) -> tuple[Node, ...]:
        self._take()
        self._open_brackets += 1
        if self._open_brackets > limits.FORMULA_NESTING:
            raise self._phrase.fault(f"its brackets nest deeper than the limit of {limits.FORMULA_NESTING}")
        items = self.items()
        if not self._next.is_mark(")"):
            raise self._unexpected()
        self._take()
        self._open_brackets -= 1
        return items

    def _unexpected(self) -> Exception:
        token = self._next
        if token.kind is Kind.END or token.is_mark(")"):
            return self._phrase.fault("its brackets do not match", token.span)
        if token.kind is Kind.MARK and re.fullmatch("['\"`]", token.text):
            return self._phrase.fault("a quote is not closed", token.span)
        if token.kind is Kind.MARK:
            return self._phrase.fault("this mark cannot stand there; put odd names in `backticks`", token.span)
        return self._phrase.fault("an operator is lacking; put names with spaces in `backticks`", token.span)
