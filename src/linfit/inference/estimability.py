"""Which combinations of coefficients the data determine, whichever of the dependent terms was dropped."""

import numpy as np

from linfit.design.design import measured_from
from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import Floats, Mask

_CANCELLED = 1e-7  # a sum this small, beside the sizes of its parts, is zero
_CANCELLED_CONSTANT = 1e-11  # the same for the means of dependent columns, which may be timestamps


def estimable_terms(terms: KeptTerms) -> Mask:
    """For the intercept, or its place, and then for each kept term. A group may lack the level they compare with."""
    known = np.ones(len(terms.kept) + 1, bool)
    if terms.removed:
        known = np.count_nonzero(null_vectors(terms), axis=1)[[0, *(column + 1 for column in terms.kept)]] == 0
    for place in absent_references(terms):
        known &= [False, *(not measured_from(place, term, terms.terms) for term in terms.terms)]
    return known


def absent_references(terms: KeptTerms) -> list[int]:
    """The factors whose terms are measured from another level in this group than in the others."""
    data = terms.data
    return [
        place
        for place, levels in data.levels.items()
        if data.usual_references[place] not in levels
        and len({part for term in data.terms for owner, part in term if owner == place}) < len(levels)
    ]


def estimable(terms: KeptTerms, weights: Floats, centred: bool = False) -> Mask:
    """For each row of weights on the intercept and on all terms, dropped ones too."""
    vectors = null_vectors(terms, centred)
    result: Mask = (np.abs(weights @ vectors) <= _CANCELLED * (np.abs(weights) @ np.abs(vectors))).all(axis=1)
    return result


def null_vectors(terms: KeptTerms, centred: bool = False) -> Floats:
    """A column for each dependence: a change of the intercept and of all terms that changes no fitted value.

    With `centred`, the terms are the model matrix's own columns, whose polynomials are shifted.
    """
    summary = terms.data.summary
    vectors: Floats = np.zeros((len(summary.mean), len(terms.removed)))
    for number, dependence in enumerate(terms.removed):
        vectors[np.array(dependence.others, int) + 1, number] = dependence.weights
        vectors[dependence.column + 1, number] = -1
    if not terms.removed:
        return vectors
    means = summary.mean[:-1] * terms.intercept
    spreads = (np.abs(means) + summary.deviation[:-1] * _CANCELLED / _CANCELLED_CONSTANT) @ np.abs(vectors[1:])
    if centred or not terms.full_basis.polynomials:
        vectors[0] = -means @ vectors[1:]
    else:
        vectors = terms.full_basis.coefficients(vectors)
    vectors[0] *= terms.intercept & (np.abs(vectors[0]) > _CANCELLED_CONSTANT * spreads)
    return vectors
