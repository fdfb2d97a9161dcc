"""All that is kept of a fit in order to predict."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from linfit.design.design import Design, Term
from linfit.estimation.absorption.fixed_effects import FixedEffects
from linfit.estimation.group_fit import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.frozen import frozen
from linfit.inference.covariance import Covariance
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import Loss
from linfit.summary.rank import DEPENDENT

_MOST_RELATIONS = 50


@frozen
class Relation:
    """A dependence among terms in the training rows: |weights·(terms − centre)| ≤ tolerance."""

    name: str
    terms: list[Term]
    weights: Floats
    centre: Floats
    tolerance: float


@frozen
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
    effects: FixedEffects | None = None  # the absorbed ones, which join the linear predictor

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
            fit.terms.terms,
            estimate.centre,
            estimate.centred,
            covariance,
            levels,
            -negated_least,
            greatest,
            relations,
            _effects(fit),
        )


@frozen
class FittedModel:
    design: Design
    loss: Loss
    predictors: Mapping[str, Predictor]  # by group
    level: float  # the default coverage of intervals
    converged: bool

    @cached_property
    def levels(self) -> dict[str, set[str]]:
        """Those that it knows of each column, in any group."""
        design = self.design
        known: dict[str, set[str]] = {} if design.by is None else {design.by: set(self.predictors)}
        for predictor in self.predictors.values():
            for place, level in predictor.levels:
                known.setdefault(design.variables[place].column, set()).add(level)
            for factor, index in zip(
                design.absorbed, predictor.effects.indexes if predictor.effects else (), strict=False
            ):
                for column, names in zip(factor, index.names(), strict=True):
                    known.setdefault(column, set()).update(names)
        if design.classes:
            known[design.response.column] = set(design.classes)
        return known


def _effects(fit: GroupFit) -> FixedEffects | None:
    """Those on y − Xb."""
    if fit.absorption is None:
        return None
    multipliers = np.zeros(len(fit.absorption.data.terms) + 1)
    multipliers[fit.terms.kept] = -fit.estimate.centred[1:]
    multipliers[-1] = 1
    return fit.absorption.effects.combined(multipliers)


def _relations(terms: KeptTerms) -> list[Relation]:
    """What the dropped terms equalled, so that `predict` can tell when new rows differ."""
    data = terms.data
    found = []
    for dependence in terms.removed[:_MOST_RELATIONS] if not (data.design.absorbed or data.design.instruments) else ():
        columns = [*dependence.others, dependence.column]
        weights = np.array([*dependence.weights, -1.0])
        mean = data.summary.mean[columns]
        tolerance = float(np.abs(weights) @ (1e-5 * data.summary.deviation[columns] + 1e3 * DEPENDENT * np.abs(mean)))
        related = [data.terms[column] for column in columns]
        found.append(Relation(data.names[dependence.column], related, weights, mean * terms.intercept, tolerance))
    return found
