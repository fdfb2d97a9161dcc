"""Turn a parsed phrase into an expression on a table's columns, checking that what it compares is comparable."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from linfit.design.encodings import BY_FUNCTION
from linfit.design.expression import FUNCTIONS, Expression, is_condition
from linfit.design.syntax import MOST_DEPTH, Binding, Brackets, Call, Chain, Name, Node, Number, Phrase, Prefix, Text
from linfit.errors import DataError, listed, pasteable, quoted
from linfit.reading import arrays, dates
from linfit.reading.values import Column

_TRUE = ("True", "true", "TRUE")
_FALSE = ("False", "false", "FALSE")
_EXACT_INTEGERS = 2**53
_SPELLED_OTHERWISE = {
    "offset": "Give an offset as in --offset 'log(hours)'",
    "cbind": "Model the share of successes, with the number of trials as --weights",
    "as.factor": "C() makes a factor",
}


def names_in(node: Node) -> Iterator[Name]:
    """The names that stand for columns."""
    match node:
        case Name():
            yield node
        case Call(function=function, arguments=arguments):
            for argument in arguments[:1] if function in BY_FUNCTION else arguments:
                yield from names_in(argument)
        case Brackets(items=items):
            for item in items:
                yield from names_in(item)
        case Prefix(operand=operand):
            yield from names_in(operand)
        case Chain(binding=binding, operands=operands):
            for place, operand in enumerate(operands):
                if not (binding is Binding.COMPARISON and place and _truth(operand)):
                    yield from names_in(operand)


def check_functions(phrase: Phrase, node: Node) -> None:
    """Refuse, before any data is read, what is neither arithmetic nor a condition."""
    Binder(phrase, lambda name: Column(name.name, "number"), typed=False).number(node)


@dataclass(frozen=True, eq=False)
class Binder:
    phrase: Phrase
    column: Callable[[Name], Column]
    typed: bool = True  # whether the columns' kinds are known
    categorical: Collection[str] = ()  # columns of numbers that may be compared with text too
    mention: Callable[[str, str], None] = lambda column, level: None  # hears of each level that is named

    def number(self, node: Node, depth: int = 0) -> Expression:
        """Arithmetic, in which a condition counts as 0 or 1."""
        if depth > MOST_DEPTH:
            raise self.phrase.fault(f"it chains more than the limit of {MOST_DEPTH} operations in one term")
        match node:
            case Name():
                return ("column", self.column(node).name)
            case Number(value=value) if math.isfinite(value):
                return ("number", value)
            case Brackets(items=[inner]) | Call(function="I", arguments=[inner]) | Prefix(operator="+", operand=inner):
                return self.number(inner, depth + 1)
            case Prefix(operator="-", operand=inner):
                return ("negative", self.number(inner, depth + 1))
            case Prefix(operator="not", operand=inner):
                return ("not", self.condition(inner, depth + 1))
            case Call(function=function, arguments=[inner]) if function in FUNCTIONS:
                return (function, self.number(inner, depth + 1))
            case Call(function=function) if function in _SPELLED_OTHERWISE:
                raise self.phrase.fault(f"there is no {function}(). {_SPELLED_OTHERWISE[function]}", node.span)
            case Call(function=function) if function not in (*FUNCTIONS, "I"):
                raise self.phrase.fault(
                    f"{quoted(function)} cannot be used there. The functions are {listed(FUNCTIONS)}; I() holds "
                    "arithmetic; C(), poly(), ns() and bs() make whole terms. Put odd column names in `backticks`",
                    node.span,
                )
            case Chain(binding=Binding.SUM | Binding.PRODUCT | Binding.POWER, first=first, links=links):
                depth += len(links)
                found = self.number(first, depth)
                for operator, operand in links:
                    found = (operator, found, self.number(operand, depth))
                return found
            case Chain(binding=Binding.AND | Binding.OR | Binding.BAR as binding, operands=operands):
                operation = "and" if binding is Binding.AND else "or"
                return (operation, *(self.condition(each, depth + 1) for each in operands))
            case Chain(binding=Binding.COMPARISON, operands=operands, links=links):
                for middle in operands[1:-1]:  # each is computed twice
                    if _truth(middle) or _has_chain(middle):
                        raise self.phrase.fault(
                            "this cannot stand between two comparisons. Join them with `and`", middle.span
                        )
                pairs = [self._comparison(left, *link, depth + 1) for left, link in zip(operands, links, strict=False)]
                return pairs[0] if len(pairs) == 1 else ("and", *pairs)
        raise self.phrase.fault("arithmetic takes columns, numbers, + - * / ^ and brackets", node.span)

    def condition(self, node: Node, depth: int = 0) -> Expression:
        """A column of true and false is a condition by itself."""
        if isinstance(node, Brackets) and len(node.items) == 1:
            return self.condition(node.items[0], depth + 1)
        if isinstance(node, Name) and (not self.typed or self.column(node).kind == "text"):
            return self._is_true(node)
        found = self.number(node, depth)
        if isinstance(node, Name) and is_condition(getattr(self.column(node), "expression", found)):  # as --let makes
            return ("==", found, ("number", 1.0))
        if not is_condition(found):
            raise self.phrase.fault("a condition needs a comparison, as in x > 0 or x == 1", node.span)
        return found

    def _is_true(self, node: Name) -> Expression:
        """Unknown for any level but true and false, so that neither it nor its negation holds there."""
        level = ("level", self.column(node).name)
        true = ("in", level, *(("text", each) for each in _TRUE))
        either = ("in", level, *(("text", each) for each in (*_TRUE, *_FALSE)))
        return ("==", ("/", true, either), ("number", 1.0))

    def _comparison(self, left: Node, operator: str, right: Node, depth: int) -> Expression:
        if operator in ("in", "not in"):
            self._check_exact(self._list(right))
            found = ("in", *self._mentioning(self._comparable([left, *self._list(right)], depth)))
            return found if operator == "in" else ("not", found)
        if truth := _truth(right):
            if operator not in ("==", "!="):
                raise self.phrase.fault("true and false are compared only by == and !=. Write 1 or 0", right.span)
            found = self.condition(left, depth)
            return found if (truth is _TRUE) == (operator == "==") else ("not", found)
        if operator in ("==", "!="):
            self._check_exact([left, right])
            return (operator, *self._mentioning(self._comparable([left, right], depth)))
        return (operator, *self._comparable([left, right], depth))

    def _mentioning(self, operands: list[Expression]) -> list[Expression]:
        for column in (operand[1] for operand in operands if operand[0] == "level"):
            for level in (operand[1] for operand in operands if operand[0] == "text"):
                self.mention(column, level)
        return operands

    def _check_exact(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if isinstance(node, Number) and _is_long_integer(self.phrase.shown(node.span)):
                raise self.phrase.fault(
                    "so long an integer equals its neighbours as a number. Put it in quotes", node.span
                )

    def _list(self, node: Node) -> Sequence[Node]:
        match node:
            case Brackets(items=items) | Call(function="c", arguments=items):
                return items
        raise self.phrase.fault("`in` takes a list in brackets, as in region in ('north', 'west')", node.span)

    def _comparable(self, nodes: Sequence[Node], depth: int) -> list[Expression]:
        """Operands of one kind: all text, all dates or all numbers."""
        columns = {node: self.column(node) for node in nodes if isinstance(node, Name)}
        if not self.typed:
            return [("number", 0.0) if isinstance(node, Text) else self.number(node, depth) for node in nodes]
        kinds = {column.kind for column in columns.values()}
        names = {column.name for column in columns.values()}
        texts = [node.text for node in nodes if isinstance(node, Text)]
        if kinds == {"number"} and texts and (names <= set(self.categorical) or any(map(_is_long_integer, texts))):
            return [
                self._text(node, {at: replace(each, kind="text") for at, each in columns.items()}) for node in nodes
            ]
        if "text" in kinds:
            return [self._text(node, columns) for node in nodes]
        dated = next(
            (each for node in nodes for name in names_in(node) if (each := self.column(name)).kind == "date"), None
        )
        found = []
        for node in nodes:
            if isinstance(node, Text):
                found.append(("number", self._date(node, dated, columns)))
            elif isinstance(node, Number) and "date" in kinds:
                raise self._mismatch(node, "it compares dates with a number. Write a date, as in '2024-03-01'")
            else:
                found.append(self.number(node, depth))
        return found

    def _text(self, node: Node, columns: dict[Name, Column]) -> Expression:
        if isinstance(node, Text):
            return ("text", next(iter(columns.values())).level(node.text))
        if isinstance(node, Name) and columns[node].kind == "text":
            return ("level", columns[node].name)
        name = next(column.name for column in columns.values() if column.kind == "text")
        raise self._mismatch(node, f"it compares the text in {quoted(name)} with a number. Put a level in quotes")

    def _date(self, node: Text, column: Column | None, columns: dict[Name, Column]) -> float:
        if column is None:
            names = [each.name for each in columns.values()][:1]
            subject = "".join(f" in {quoted(name)}" for name in names)
            remedy = "".join(f", or fit with {pasteable('--categorical', name)} if they are codes" for name in names)
            raise self._mismatch(
                node, f"it compares the numbers{subject} with text. Write a number without quotes{remedy}"
            )
        days = float(dates.days(arrays.from_texts([node.text]), column.date_format)[0])
        if math.isnan(days):
            raise self._mismatch(node, f"{quoted(column.name)} holds dates, and this is none. Write it as '2024-03-01'")
        return days

    def _mismatch(self, node: Node, reason: str) -> DataError:
        return DataError(f"{self.phrase.place(node.span)}: {reason}.")


def _has_chain(node: Node) -> bool:
    """Whether it holds comparisons in a row, as 0 < x < 1 is."""
    match node:
        case Chain(binding=Binding.COMPARISON, links=[_, _, *_]):
            return True
        case Chain(operands=inner) | Brackets(items=inner) | Call(arguments=inner):
            return any(map(_has_chain, inner))
    return isinstance(node, Prefix) and _has_chain(node.operand)


def _is_long_integer(text: str) -> bool:
    return text.isascii() and text.isdigit() and float(text) >= _EXACT_INTEGERS


def _truth(node: Node) -> tuple[str, ...] | None:
    """The spellings of true, or of false, if the node is one."""
    return next((each for each in (_TRUE, _FALSE) if isinstance(node, Name) and node.name in each), None)
