"""Answer --test, --means and --margins. Each is a function of the coefficients, whose gradient gives its error."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from linfit import limits
from linfit.design.design import Design
from linfit.design.encodings import Polynomial
from linfit.design.expression import Expression, degree
from linfit.design.lookup import split_names
from linfit.design.selection import RowReader
from linfit.design.statements import Statement, statements
from linfit.design.syntax import Phrase
from linfit.errors import DataError, Note, listed, note, quoted, warning
from linfit.inference import margins
from linfit.inference.margins import Margin
from linfit.inference.means import MarginalMeans, factors_named, marginal_means
from linfit.inference.subject import Subject
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats, lengths
from linfit.options.flag import as_list
from linfit.options.reading import Texts


@dataclass(frozen=True)
class Hypothesis:
    """A joint test. One equation also has the estimate of its left side less its right."""

    text: str
    df: int
    f: float
    p_value: float
    estimate: float
    std_error: float
    lower: float
    upper: float
    chi_squared: float | None = None  # in place of `f`, for a likelihood fit


def test(subject: Subject, text: str, level: float) -> tuple[Hypothesis, list[Note]]:
    phrase = Phrase(text, "--test")
    equations = statements(phrase, subject.names)
    if any(each.relation not in (None, "==") for each in equations):
        raise phrase.fault("a test takes equations, as in a = 0, b = c")
    for each in equations:
        _check_powers(subject, phrase, each.difference)
    found, forms = _functions(subject, equations)
    if not (np.isfinite(forms).all() and np.isfinite(found.values).all() and forms.any(axis=1).all()):
        raise DataError(f"--test {quoted(text)} is undefined at these estimates, or does not change with them.")
    sizes = lengths(forms)
    scaled = forms / np.where(sizes > 0, sizes, 1)
    if np.linalg.matrix_rank(scaled / np.abs(scaled).max(axis=1, keepdims=True)) < len(forms):
        raise phrase.fault("one equation repeats or contradicts the others")
    unknown = f"--test {quoted(text)} is not estimable"
    if not subject.estimable(forms, reported=True).all():
        raise DataError(
            f"{unknown}: its value depends on which dependent term was dropped. "
            "Leave out one of the dependent terms, or test something else."
        )
    if (lacking := subject.absent_references) and forms[:, _reported(subject)][:, ~np.array(subject.known)].any():
        raise DataError(f"{unknown}: these rows lack the reference level {quoted(lacking[0])}.")
    assert found.covariance is not None
    joint = found.covariance.distribution.test(found.wald(), len(forms))
    row = found.table(level)[0]
    single = (row.estimate, row.std_error, row.lower, row.upper) if len(forms) == 1 else (math.nan,) * 4
    notes = []
    poles = [Statement(pole, None) for each in equations for pole in _poles(each.difference)]
    if poles and any(each.lower <= 0 <= each.upper for each in _functions(subject, poles)[0].table(level)):
        notes.append(
            warning(
                f"--test {quoted(text)} divides by, or takes the logarithm or root of, something that may well be "
                "0. So its true interval is far wider than this one. For a ratio, test a = c*b instead, for the "
                "values c in question."
            )
        )
    return Hypothesis(text, len(forms), joint.f, joint.p_value, *single, joint.chi_squared), notes


def _check_powers(subject: Subject, phrase: Phrase, expression: Expression) -> None:
    """x^2 is a term's name under poly(x, 2), so beside I(x^2) it cannot simply be the square of x's coefficient."""
    if degree(expression) <= 1:
        return
    match expression:
        case ("^", ("column", place), ("number", power)) if power in range(2, limits.DEGREE + 1):
            name = subject.names[int(place)]
            if term := _term_for(subject.design, ("column", name), int(power)):
                raise phrase.fault(
                    f"{name}^{power:g} has two readings here. Write {term} for that term, or "
                    f"{'*'.join([name] * int(power))} for the power of a coefficient"
                )
    for operand in expression[1:]:
        _check_powers(subject, phrase, operand)


def _term_for(design: Design, column: Expression, power: int) -> str | None:
    """The name of the variable that is this power of a column, however it was written."""
    forms = [("^", column, ("number", power)), *[("*", column, column)] * (power == 2)]
    for variable in design.variables:
        expression = design.definition(variable)
        is_power = isinstance(variable.encoding, Polynomial) and variable.encoding.powers == (power,)
        if expression in forms or (is_power and expression == column):
            return variable.name
    return None


def _reported(subject: Subject) -> slice:
    """The places in a form of the coefficients that are reported."""
    return slice(1 - subject.design.intercept, 1 + len(subject.predictor.terms))


def _functions(subject: Subject, functions: Sequence[Statement]) -> tuple[Estimates, Floats]:
    """Their estimates, and their gradients."""
    coefficients = np.zeros(len(subject.terms) + 1)
    coefficients[_reported(subject)] = subject.coefficients.values
    values, forms = map(np.array, zip(*(each.at(coefficients) for each in functions), strict=True))
    with np.errstate(invalid="ignore"):
        return subject.coefficients.mapped(lambda each: forms[:, _reported(subject)] @ each, values), forms


def _poles(expression: Expression) -> Iterator[Expression]:
    """The parts at whose zero it is undefined or infinitely steep."""
    operation, *operands = expression
    if operation in ("/", "log", "log2", "log10", "sqrt") and degree(operands[-1]):
        yield operands[-1]
    if operation == "^" and operands[1][0] == "negative" and degree(operands[0]):
        yield operands[0]
    for operand in operands if degree(expression) > 1 else ():
        yield from _poles(operand)


@dataclass(frozen=True)
class Questions:
    tests: Texts = None
    means: Texts = None
    margins: Texts = None
    level: float = 0.95


@dataclass(frozen=True)
class Answers:
    tests: list[Hypothesis] | None = None
    means: dict[str, MarginalMeans] | None = None
    margins: dict[str, Margin] | None = None
    notes: list[Note] = field(default_factory=list)


def answer(
    design: Design, subjects: Mapping[str, Subject], asked: Questions, reader: RowReader | None
) -> dict[str, Answers]:
    """A question that only some groups can answer gives the others a warning. One that none can is an error.

    Only margins need the `reader`.
    """
    factors = [factors_named(design, name) for name in split_names(asked.means, design.text_features)]
    columns = margins.columns_named(design, split_names(asked.margins, list(design.columns)))
    sums = margins.summed(reader, subjects, columns) if reader and columns and subjects else {}
    found = {}
    errors = []
    for label, subject in subjects.items():
        try:
            own = margins.margins(subject, columns, sums[label], asked.level) if columns else None
            found[label] = _answers(
                subject, asked, factors, own, list(margins.margin_notes(design, columns) if own else ())
            )
        except DataError as error:
            errors.append(error)
            found[label] = Answers(notes=[warning(str(error))])
    if errors and len(errors) == len(subjects):
        raise errors[0]
    return found


def _answers(
    subject: Subject, asked: Questions, factors: list[list[str]], effects: dict[str, Margin] | None, notes: list[Note]
) -> Answers:
    tested = [test(subject, text, asked.level) for text in as_list(asked.tests)]
    tests = [each for each, _ in tested]
    notes += [each for _, own in tested for each in own]
    means = {":".join(each): marginal_means(subject, each, asked.level) for each in factors}
    undefined = [f"--test {quoted(each.text)}" for each in tests if math.isnan(each.p_value)]
    undefined += [f"--margins {quoted(name)}" for name, each in (effects or {}).items() if math.isnan(each.std_error)]
    for factor, each in means.items():
        if any(math.isnan(row.std_error) for rows in (each.levels, each.pairs) for row in rows.values()):
            undefined.append(f"some of --means {quoted(factor)}")
    if undefined:
        notes.append(warning(f"no test for {listed(undefined)}: its variance is zero or singular by construction."))
    design = subject.design
    products = [{design.variables[place].name for place in effect} for effect in design.effects if len(effect) > 1]
    if averaged := [
        quoted(":".join(own)) for own in factors if any(each & {*own} and each - {*own} for each in products)
    ]:
        notes.append(note(f"the means of {listed(averaged)} average over an interaction, which may hide differences."))
    if means and (grid := subject.predictor.grid) and grid.nests:
        nests = listed(f"{quoted(inner)} within {quoted(outer)}" for outer, inner in grid.nests)
        notes.append(note(f"the means average over the levels that occur of {nests}."))
    return Answers(tests or None, means or None, effects, notes)
