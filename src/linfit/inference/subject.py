"""One fit, as tests, means and margins need it. A saved model has all of this, so they need no rows of their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.design.design import INTERCEPT, Design, Term
from linfit.estimation.terms import Basis, polynomials
from linfit.inference.predictor import FittedModel, Predictor
from linfit.inference.wald import Estimates
from linfit.numerics.linalg import Floats, Mask

_CANCELLED = 1e-7  # a sum this small, beside the sizes of its parts, is zero
_CONSTANT = 0.01  # of a relation's tolerance, below which its constant is zero


@dataclass(frozen=True, eq=False)
class Subject:
    """A *form* has a weight for the constant, and for each of `terms`."""

    model: FittedModel
    label: str
    coefficients: Estimates  # as they are reported, with a covariance
    known: list[bool]  # whether each of those is estimable by itself

    @property
    def design(self) -> Design:
        return self.model.design

    @cached_property
    def predictor(self) -> Predictor:
        return self.model.predictors[self.label]

    @cached_property
    def terms(self) -> list[Term]:
        """Those that were kept, and then those that were dropped as dependent."""
        related = (term for relation in self.predictor.relations for term in relation.terms)
        return list(dict.fromkeys([*self.predictor.terms, *related]))

    @property
    def names(self) -> list[str]:
        """Of the constant and the terms. The first is empty if there is no intercept."""
        return [INTERCEPT * self.design.intercept, *self.design.names(self.terms)]

    @cached_property
    def levels(self) -> dict[int, list[str]]:
        """Of each factor, the reference first."""
        pairs = self.predictor.levels
        return {
            place: self.design.ordered(place, [level for owner, level in pairs if owner == place])
            for place in self.design.factors
        }

    def padded(self, kept: Floats) -> Floats:
        """With a zero for each dropped term."""
        return np.pad(kept, (0, len(self.terms) - len(self.predictor.terms)))

    def with_gradient(self, values: Floats, forms: Floats) -> Estimates:
        """The delta method, for functions with these gradients in the centred coefficients."""
        centred = Estimates(self.predictor.centred, self.predictor.covariance)
        return centred.mapped(lambda each: forms[:, : len(each)] @ each, values)

    def estimable(self, forms: Floats, reported: bool = False) -> Mask:
        """Whether each is the same whichever dependent terms were dropped.

        The forms act on the centred coefficients, in which dropped terms have the centre 0, unless they act on the
        `reported` ones.
        """
        null = self._null_vectors
        if not null.size:
            return np.ones(len(forms), bool)
        if reported and (shifted := polynomials(self.design, self.terms, self.levels)):
            null = Basis(np.zeros(len(self.terms)), shifted).coefficients(null)
            null[0] *= self.design.intercept & (np.abs(null[0]) > self._least_constants)
        elif not reported:
            forms = forms + np.outer(forms[:, 0], np.append(0, self.padded(self.predictor.centre)))
        result: Mask = (np.abs(forms @ null) <= _CANCELLED * (np.abs(forms) @ np.abs(null))).all(axis=1)
        return result

    @property
    def absent_references(self) -> list[str]:
        """The levels from which other groups measure a factor, and that this one lacks."""
        usual = {place: self.model.levels[self.design.variables[place].column] for place in self.levels}
        references = {place: self.design.ordered(place, levels)[0] for place, levels in usual.items()}
        return [level for place, level in references.items() if level not in self.levels[place]]

    @cached_property
    def _null_vectors(self) -> Floats:
        """A column for each dependence: a change of the constant and of all terms that changes no fitted value."""
        relations = self.predictor.relations
        places = {term: place for place, term in enumerate(self.terms, 1)}
        vectors = np.zeros((len(places) + 1, len(relations)))
        for vector, relation in zip(vectors.T, relations, strict=True):
            vector[[places[term] for term in relation.terms]] = relation.weights
            vector[0] = -relation.centre @ relation.weights
        vectors[0] *= np.abs(vectors[0]) > self._least_constants
        return vectors

    @property
    def _least_constants(self) -> Floats:
        return np.array([_CONSTANT * relation.tolerance for relation in self.predictor.relations])
