"""All that is kept of a fit in order to predict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linfit.design.design import Design, Term
from linfit.estimation.group_fit import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.inference.covariance import Covariance
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import Loss
from linfit.summary.rank import DEPENDENT

_MOST_RELATIONS = 50


@dataclass(frozen=True)
class Relation:
    """A dependence among terms in the training rows: |weights·(terms − centre)| ≤ tolerance."""

    name: str
    terms: list[Term]
    weights: Floats
    centre: Floats
    tolerance: float


@dataclass(frozen=True)
class Predictor:
    """One group's linear predictor, centred[0] + (terms − centre)·centred[1:], and what its training rows covered."""

    terms: list[Term]
    centre: Floats
    centred: Floats
    covariance: Covariance | None
    levels: set[tuple[int, str]]
    least: Floats  # of each numeric feature
    greatest: Floats
    relations: list[Relation]

    @classmethod
    def of(cls, fit: GroupFit, covariance: Covariance | None, design: Design) -> "Predictor":
        """`design` is the one that predicts."""
        extent = fit.terms.data.extent
        assert extent.extremes is not None
        negated_least, greatest = extent.extremes[:, : len(design.numeric_features)]
        levels = {(place, level) for place, level in extent.levels if place < len(design.variables)}
        estimate = fit.estimate
        relations = _relations(fit.terms)
        return cls(
            fit.terms.terms, estimate.centre, estimate.centred, covariance, levels, -negated_least, greatest, relations
        )


@dataclass(frozen=True)
class FittedModel:
    design: Design
    loss: Loss
    predictors: Mapping[str, Predictor]  # by group
    level: float  # the default coverage of intervals
    converged: bool


def _relations(terms: KeptTerms) -> list[Relation]:
    """What the dropped terms equalled, so that `predict` can tell when new rows differ."""
    data = terms.data
    found = []
    for dependence in terms.removed[:_MOST_RELATIONS] if not data.design.absorbed else ():
        columns = [*dependence.others, dependence.column]
        weights = np.array([*dependence.weights, -1.0])
        mean = data.summary.mean[columns]
        tolerance = float(np.abs(weights) @ (1e-5 * data.summary.deviation[columns] + 1e3 * DEPENDENT * np.abs(mean)))
        related = [data.terms[column] for column in columns]
        found.append(Relation(data.names[dependence.column], related, weights, mean * terms.intercept, tolerance))
    return found
