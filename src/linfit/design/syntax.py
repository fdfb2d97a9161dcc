"""The one parser, for formulas, conditions, weights, constraints and tests. It only builds a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple, TypeAlias

from linfit import limits
from linfit.errors import UsageError, quoted

_SYNONYMS = {
    "**": "^",
    "=": "==",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "&": "and",
    "&&": "and",
    "||": "or",
    "!": "not",
    "%in%": "in",
}
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?(?![0-9.])")
_WORD = re.compile(r"\.?[^\W\d][\w.\u0300-\u036f]*")
_TICKED = re.compile(r"`([^`]+)`")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_MARK = re.compile(r"not\s+in(?=\s*\()|%in%|\*\*|[=!<>]=|&&|\|\||[^\w\s]")
FUNCTION_NAMES = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_FUNCTION_CALL = re.compile(rf"({'|'.join(FUNCTION_NAMES)})\s*\(")
_SPACE = re.compile(r"\s*")
_BETWEEN_TERMS = "+-*/<>=≤≥,()"
MOST_DEPTH = 5 * limits.FORMULA_NESTING


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Phrase:
    """Something that a user wrote, and what messages call it, such as `the formula`."""

    text: str
    called: str

    def shown(self, span: Span) -> str:
        """A part of it as a name: with single spaces, and without backticks."""
        return " ".join(self.text[span.start : span.end].replace("`", "").split())

    def place(self, span: Span) -> str:
        """Words that point at a part of it."""
        if span.start >= len(self.text.rstrip()):
            return f"{self.called} {quoted(self.text)}, at its end"
        part = quoted(self.text[span.start : span.end], 40)
        return f"{self.called} {quoted(self.text)}, at character {span.start + 1} ({part})"

    def fault(self, reason: str, span: Span | None = None) -> UsageError:
        where = f"{self.called} {quoted(self.text)}" if span is None else self.place(span)
        return UsageError(f"cannot read {where}: {reason}.")


class Kind(Enum):
    WORD = auto()  # a name, a function, or an operator such as `and`
    NAME = auto()  # surely a name
    NUMBER = auto()
    TEXT = auto()
    MARK = auto()
    END = auto()


class Token(NamedTuple):
    kind: Kind
    text: str
    span: Span

    def is_mark(self, *marks: str) -> bool:
        return self.kind is Kind.MARK and self.text in marks


def tokens_of(phrase: Phrase, terms: Sequence[str] | None = None) -> list[Token]:
    """With `terms`, the longest of those names wins, and a number before a name multiplies it."""
    text = phrase.text
    if len(text) > limits.FORMULA_CHARACTERS:
        raise UsageError(f"{phrase.called} is longer than the limit of {limits.FORMULA_CHARACTERS:,} characters.")
    longest_first = sorted(filter(None, terms or ()), key=len, reverse=True)
    found: list[Token] = []
    position = _after_spaces(text, 0)
    while position < len(text):
        token = _token(text, position) if terms is None else _term_token(text, position, longest_first)
        if terms is not None and token.kind is Kind.NAME and found and found[-1].kind is Kind.NUMBER:
            found.append(Token(Kind.MARK, "*", token.span))
        found.append(token)
        position = _after_spaces(text, token.span.end)
    return [*found, Token(Kind.END, "", Span(len(text), len(text)))]


def _after_spaces(text: str, position: int) -> int:
    spaces = _SPACE.match(text, position)
    return spaces.end() if spaces else position


def _token(text: str, position: int) -> Token:
    patterns = ((_TICKED, Kind.NAME), (_QUOTED, Kind.TEXT), (_DATE, Kind.TEXT), (_NUMBER, Kind.NUMBER))
    for pattern, kind in patterns:
        if found := pattern.match(text, position):
            return Token(kind, found[found.lastindex or 0], Span(*found.span()))
    word = _WORD.match(text, position)
    mark = _MARK.match(text, position)
    if word and not (mark and mark.end() > word.end()):
        return Token(Kind.WORD, word[0], Span(*word.span()))
    written = " ".join(mark[0].split()) if mark else text[position]
    return Token(Kind.MARK, _SYNONYMS.get(written, written), Span(position, mark.end() if mark else position + 1))


def _term_token(text: str, position: int, longest_first: Sequence[str]) -> Token:
    """In a model that has x^2, x^3 is a term's name, and the cube of x's coefficient needs brackets."""
    for name in longest_first:
        if text.startswith(name, position) and not _NUMBER.fullmatch(name):
            after = _after_spaces(text, position + len(name))
            is_base = text.startswith("^", after) and not any(each.startswith(f"{name}^") for each in longest_first)
            if after == len(text) or text[after] in _BETWEEN_TERMS.replace("(", "") or is_base:
                return Token(Kind.NAME, name, Span(position, position + len(name)))
    if number := _NUMBER.match(text, position):
        return Token(Kind.NUMBER, number[0], Span(*number.span()))
    if text[position] in _BETWEEN_TERMS + "`^" or _FUNCTION_CALL.match(text, position):
        return _token(text, position)
    name = text[position : _end_of_term(text, position)].rstrip()
    return Token(Kind.NAME, name, Span(position, position + len(name)))


def _end_of_term(text: str, position: int) -> int:
    """The next operator outside the brackets of a name such as `log(a + 1)` or `site[north-east]`."""
    depth = 0
    for end in range(position, len(text)):
        if text[end] in "([":
            depth += 1
        elif depth and text[end] in ")]":
            depth -= 1
        elif not depth and text[end] in _BETWEEN_TERMS:
            return end
    return len(text)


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
