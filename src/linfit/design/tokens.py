"""Cut what a user wrote into names, numbers, texts and marks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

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
_SPACE = re.compile(r"\s*")
_BETWEEN_TERMS = "+-*/<>=≤≥,()"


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
    for name in longest_first:
        if text.startswith(name, position) and not _NUMBER.fullmatch(name):
            after = _after_spaces(text, position + len(name))
            if after == len(text) or text[after] in _BETWEEN_TERMS.replace("(", ""):
                return Token(Kind.NAME, name, Span(position, position + len(name)))
    if number := _NUMBER.match(text, position):
        return Token(Kind.NUMBER, number[0], Span(*number.span()))
    if text[position] in _BETWEEN_TERMS + "`":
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
