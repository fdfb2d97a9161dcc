"""Build polynomials about a typical value, which keeps their high powers accurate."""

from collections import Counter
from dataclasses import replace

import numpy as np

from linfit.design.conditions import Condition
from linfit.design.design import Design
from linfit.design.encodings import Polynomial
from linfit.design.expression import Expression, evaluate
from linfit.design.variable import Variable
from linfit.reading.sample import typical
from linfit.reading.source import Source


def shifted(design: Design, source: Source, where: Condition | None) -> Design:
    """Shift each polynomial by a median of its first rows, where that leaves the model the same."""
    variables = _shiftable(design) if design.spans_constant or design.factors else []
    if not variables or design.instruments:
        return design
    numbers = typical(source, {design.columns[name] for each in variables for name in each.numbers}, where)
    shifts = {}
    for variable in variables:
        values = evaluate(variable.expression, numbers, {})
        values = np.sort(values[np.isfinite(values)])
        shifts[variable] = float(values[len(values) // 2]) if len(values) else 0.0
    return replace(design, variables=[_with_shift(each, shifts.get(each, 0.0)) for each in design.variables])


def unshifted(design: Design) -> Design:
    return replace(design, variables=[_with_shift(each, 0.0) for each in design.variables])


def _with_shift(variable: Variable, shift: float) -> Variable:
    if not isinstance(variable.encoding, Polynomial) or variable.shift == shift:
        return variable
    return replace(variable, encoding=replace(variable.encoding, shift=shift))


def _shiftable(design: Design) -> list[Variable]:
    """Variables whose expression has each power from 1 up exactly once, and is in no product with another such."""
    powers: dict[Expression, Counter[int]] = {}
    for variable in design.variables:
        if isinstance(variable.encoding, Polynomial) and not variable.texts:
            powers.setdefault(variable.expression, Counter()).update(variable.encoding.powers)
    complete = {expression for expression, seen in powers.items() if 1 < len(seen) == seen.total() == max(seen)}

    def is_complete(variable: Variable) -> bool:
        return isinstance(variable.encoding, Polynomial) and variable.expression in complete

    crossed: set[Expression] = set()
    for effect in design.effects:
        polynomials = [each.expression for place in effect if is_complete(each := design.variables[place])]
        if len(polynomials) > 1:
            crossed.update(polynomials)
    return [each for each in design.variables if is_complete(each) and each.expression not in crossed]
