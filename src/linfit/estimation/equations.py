"""Read what users write about coefficients: constraints such as `a + 2*b <= 1`, and starting values."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linfit.errors import DataError, UsageError, quoted, suggestion
from linfit.numerics.linalg import Floats
from linfit.objectives.constraints import Constraint
from linfit.reading.spelling import matches

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SENSE = re.compile(r"<=|>=|==?|≤|≥")
_SENSES: dict[str, Any] = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "=": "=", "==": "="}
_WORD = re.compile(r"`([^`]+)`|[^-+*/<>=≤≥]+")


def constraint(text: str, names: Sequence[str]) -> Constraint:
    """`names` are the terms that it may mention, in the order of its weights."""
    tokens = _tokens(text, names)
    senses = [place for place, token in enumerate(tokens) if token in _SENSES]
    if len(senses) != 1:
        raise _unreadable(text, "it needs exactly one of <=, >= and =; give each end of a range its own --constraint")
    left, right = (_side(text, side, len(names)) for side in (tokens[: senses[0]], tokens[senses[0] + 1 :]))
    both = left - right
    if not both[:-1].any() or not np.isfinite(both).all():
        raise _unreadable(text, "it needs a term, and finite numbers")
    return Constraint(text, both[:-1], _SENSES[str(tokens[senses[0]])], float(-both[-1]) + 0.0)


def starting_values(given: str | Sequence[float] | Mapping[str, float], names: Sequence[str]) -> Floats:
    """A value for every term in order, or NAME=VALUE for some, the others being 0."""
    pairs: Any = given
    if isinstance(given, str):
        named = re.findall(r"\s*(.+?)=([^,=]*)(?:,|$)", given)
        pairs = dict(named) if named else given.split(",")
    values = np.zeros(len(names))
    try:
        if isinstance(pairs, Mapping):
            for name, value in pairs.items():
                values[find_term(name, names)] = float(value)
        else:
            values = np.array([float(value) for value in pairs])
    except ValueError:
        values[:] = math.nan
    if len(values) != len(names) or not np.isfinite(values).all():
        raise UsageError(f"--init takes zeros, random, NAME=VALUE pairs, or one number for each of {len(names)} terms.")
    return values


def find_term(name: str, names: Sequence[str]) -> int:
    found = matches(name, names)
    if len(found) != 1:
        raise DataError(f"the model has no term {quoted(name.strip())}. {suggestion(name, filter(None, names))}")
    return names.index(found[0])


def _tokens(text: str, names: Sequence[str]) -> list[str | float | tuple[int]]:
    """Operators, numbers, and terms as (place,). The longest name wins, so names may hold operators."""
    tokens: list[str | float | tuple[int]] = []
    rest, longest = text.strip(), sorted(filter(None, names), key=len, reverse=True)
    while rest:
        name = next(
            (n for n in longest if rest.startswith(n) and re.match(r"\s*($|[-+*/<>=≤≥])", rest[len(n) :])),
            None,
        )
        if name is not None and not _NUMBER.fullmatch(name):
            token, size = (names.index(name),), len(name)
            tokens.append(token)
        elif found := _NUMBER.match(rest):
            size = found.end()
            tokens.append(float(found[0]))
        elif found := _SENSE.match(rest) or re.match(r"[-+*/]", rest):
            size = found.end()
            tokens.append(found[0])
        elif found := _WORD.match(rest):
            size = found.end()
            tokens.append((find_term(found[1] or found[0], names),))
        else:
            raise _unreadable(text, "write <= or >=, since a strict inequality has no least SSE")
        rest = rest[size:].lstrip()
    return tokens


def _side(text: str, tokens: list[Any], width: int) -> Floats:
    """The weights of a linear sum, then its constant."""
    shape = "".join("t" if isinstance(each, tuple) else "n" if isinstance(each, float) else each for each in tokens)
    product = r"(n[*/]?)*(t([*/]n)*|n)"
    if not re.fullmatch(rf"[-+]?{product}([-+]{{1,2}}{product})*", shape) or re.search("/t|nn", shape):
        raise _unreadable(text, "each side must be a sum of terms times numbers, as in a + 2*b <= 1")
    total, factor, place = np.zeros(width + 1), 1.0, -1
    token: Any
    for before, kind, token in zip("+" + shape, shape + "+", [*tokens, 0], strict=True):
        if kind in "+-" and before in "tn":
            total[place] += factor
            factor, place = 1.0, -1
        if kind == "-":
            factor = -factor
        elif kind == "t":
            place = token[0]
        elif kind == "n":
            factor *= (1 / token if token else math.inf) if before == "/" else token
    return total


def _unreadable(text: str, reason: str) -> UsageError:
    return UsageError(f"cannot read the constraint {quoted(text)}: {reason}.")
