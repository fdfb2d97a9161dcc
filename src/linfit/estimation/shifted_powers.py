"""Find the shifted polynomials among a model's terms, whether it was just fitted or read from a file."""

from collections.abc import Collection, Mapping, Sequence

from linfit.design.design import Design, Term
from linfit.estimation.basis import Polynomial


def polynomials(design: Design, terms: Sequence[Term], levels: Mapping[int, Collection[str]]) -> list[Polynomial]:
    """`levels` holds those that occur in the rows, for each factor's place in the design."""
    places = {term: place for place, term in enumerate(terms, 1)}
    found: dict[tuple[object, Term], Polynomial] = {}
    for term, place in places.items():
        for owner, power in term:
            variable = design.variables[owner]
            if not variable.shift:
                continue
            rest = tuple(part for part in term if part[0] != owner)
            base = _base(design, rest, places, levels)
            polynomial = found.setdefault((variable.expression, rest), Polynomial(variable.shift, base, {}))
            polynomial.places[int(power)] = place
    return list(found.values())


def _base(design: Design, rest: Term, places: dict[Term, int], levels: Mapping[int, Collection[str]]) -> list[int]:
    """The places that sum to what multiplies the powers. For 1, the intercept's or those of all levels of a factor."""
    if rest:
        return [places[rest]] if rest in places else []
    if design.spans_constant:
        return [0]
    factors = ([places.get(((place, level),), 0) for level in each] for place, each in levels.items())
    return next((found for found in factors if all(found)), [])
