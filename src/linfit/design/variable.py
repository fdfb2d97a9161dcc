"""A variable of a model, and how a formula writes one."""

from dataclasses import dataclass, field

from linfit import limits
from linfit.design.binding import Binder
from linfit.design.encodings import BY_FUNCTION, Categorical, Encoding, NumericEncoding, Part, Polynomial, Settings
from linfit.design.expression import (
    Expression,
    columns_in,
)
from linfit.design.syntax import Binding, Brackets, Call, Chain, Name, Node, Number, Prefix

_TRUE = ("T", "TRUE", "True", "true")


@dataclass(frozen=True)
class Variable:
    """An expression on the table's columns, and the encoding that turns its values into columns of the model."""

    name: str = field(compare=False)
    expression: Expression
    encoding: Encoding = field(default_factory=Polynomial)

    @classmethod
    def of_column(cls, name: str) -> "Variable":
        return cls(name, ("column", name))

    @property
    def is_factor(self) -> bool:
        return not isinstance(self.encoding, NumericEncoding)

    @property
    def is_plain_column(self) -> bool:
        return self.expression[0] == "column" and self.encoding == Polynomial()

    @property
    def shift(self) -> float:
        return self.encoding.shift if isinstance(self.encoding, Polynomial) else 0.0

    @property
    def numbers(self) -> list[str]:
        """The columns that it reads as numbers."""
        return [] if self.is_factor else list(columns_in(self.expression))

    @property
    def texts(self) -> list[str]:
        """The columns that it reads as levels."""
        return list(columns_in(self.expression, "column" if self.is_factor else "level"))

    @property
    def column(self) -> str:
        """The first column that it reads. A factor has only one."""
        return [*self.numbers, *self.texts][0]

    def label(self, part: Part) -> str:
        return self.encoding.label(self.name, part)


def written_number(binder: Binder, node: Node) -> Variable:
    """A response, a weight or an offset."""
    name = node.name if isinstance(node, Name) else binder.phrase.shown(node.span)
    variable = Variable(name, binder.number(node))
    if binder.typed and not variable.numbers and not variable.texts:
        raise binder.phrase.fault("this holds no column", node.span)
    return variable


def written_variable(binder: Binder, node: Name | Call) -> Variable:
    """A name, arithmetic, or a call that chooses an encoding."""
    if isinstance(node, Call) and node.function in BY_FUNCTION:
        return _encoded(binder, node)
    variable = written_number(binder, node)
    match variable.expression:
        case ("^", base, ("number", power)) if power in range(2, limits.DEGREE + 1):
            return Variable(variable.name, base, Polynomial((int(power),)))
    return variable


def _encoded(binder: Binder, node: Call) -> Variable:
    kind = BY_FUNCTION[node.function]
    argument = written_number(binder, node.arguments[0])
    try:
        encoding = kind.written(_settings(node.arguments[1:], kind.positional))
    except ValueError as usage:
        raise binder.phrase.fault(str(usage), node.span) from None
    if isinstance(encoding, Categorical):
        if argument.expression[0] != "column":
            raise binder.phrase.fault(f"{node.function}() takes the name of one column", node.span)
        return Variable(argument.column, argument.expression, encoding)
    return Variable(
        encoding.variable_name(binder.phrase.shown(node.span), argument.name), argument.expression, encoding
    )


def _settings(arguments: tuple[Node, ...], positional: tuple[str, ...]) -> Settings:
    """A value that no encoding takes is False, and one too many has no name: the encoding refuses both."""
    found: dict[str, float | tuple[float, ...] | bool] = {}
    for place, argument in enumerate(arguments):
        match argument:
            case Chain(binding=Binding.COMPARISON, first=Name(name=name), links=[("==", value)]):
                pass
            case _:
                name, value = positional[place] if place < len(positional) else "", argument
        found["" if name in found else name] = _constant(value)
    return found


def _constant(node: Node) -> float | tuple[float, ...] | bool:
    match node:
        case Number(value=value):
            return value
        case Prefix(operator="-", operand=Number(value=value)):
            return -value
        case Brackets(items=items) | Call(function="c", arguments=items):
            values = [_constant(item) for item in items]
            numbers = tuple(value for value in values if isinstance(value, float))
            return numbers if len(numbers) == len(values) else False
    return isinstance(node, Name) and node.name in _TRUE
