"""All that is kept of a fit in order to predict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from linfit.design.design import Design, Term
from linfit.estimation.solving import GroupFit
from linfit.inference.wald import Covariance
from linfit.numerics.linalg import Floats
from linfit.objectives.losses import Loss, is_likelihood
from linfit.summary.rank import DEPENDENT, Dependence

if TYPE_CHECKING:
    from linfit.estimation.absorption.fixed_effects import FixedEffects
    from linfit.estimation.absorption.within import Absorption
    from linfit.summary.typical import Grid


_LOOSELY = 1e-5  # of a column's spread: how nearly a new row must keep a dependence


@dataclass(frozen=True, eq=False)
class Relation:
    """A dependence among terms in the training rows: |weights·(terms − centre) − effects| ≤ tolerance.

    A row that breaks it is not estimable: its prediction would depend on which term was dropped.
    """

    name: str
    terms: list[Term]
    weights: Floats
    centre: Floats
    tolerance: float
    effects: tuple[Floats, ...] = ()  # of the levels of each absorbed factor


@dataclass(frozen=True, eq=False)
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
    shape: float | None = None  # of its family, for deviances
    grid: Grid | None = None  # for marginal means

    @classmethod
    def of(cls, fit: GroupFit, covariance: Covariance | None, design: Design, grid: Grid | None) -> Predictor:
        """`design` is the one that predicts."""
        extent = fit.terms.data.extent
        assert extent.extremes is not None
        negated_least, greatest = extent.extremes[:, : len(design.numeric_features)]
        levels = {(place, level) for place, level in extent.levels if place < len(design.variables)}
        estimate = fit.estimate
        relations = _relations(fit)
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
            loss.family.shape if is_likelihood(loss := fit.group.loss) else None,
            grid,
        )


@dataclass(frozen=True, eq=False)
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


def _relations(fit: GroupFit) -> list[Relation]:
    """A penalty settles the slope of a constant term at 0. Under absorbed effects, one random sum stands for all."""
    terms = fit.terms
    data = terms.data
    summary = fit.absorption.data.summary if fit.absorption else data.summary
    slack = _LOOSELY * summary.deviation + 1e3 * DEPENDENT * np.abs(summary.mean)
    dependences = [each for each in terms.removed if each.others or not terms.shrunk]
    if fit.absorption is not None:
        return list(_with_effects(fit.absorption, dependences, slack))
    found = []
    for dependence in dependences:
        columns = [*dependence.others, dependence.column]
        weights = np.array([*dependence.weights, -1.0])
        related = [data.terms[column] for column in columns]
        centre = summary.mean[columns] * terms.intercept
        found.append(
            Relation(data.names[dependence.column], related, weights, centre, np.abs(weights) @ slack[columns])
        )
    return found


def _with_effects(absorption: Absorption, dependences: list[Dependence], slack: Floats) -> Iterator[Relation]:
    null = absorption.effects.rank.null
    if not (dependences or null):
        return
    random = np.random.default_rng(0)
    weights = np.zeros(len(slack))
    for dependence in dependences:
        columns = [*dependence.others, dependence.column]
        own = np.array([*dependence.weights, -1.0])
        weights[columns] += random.uniform(0.5, 1) * own / (np.abs(own) @ slack[columns] or _LOOSELY)
    effects = absorption.effects.combined(weights).effects
    if null:
        unit = _LOOSELY * max(np.abs(each).max() for each in null) / 100
        effects = tuple(own + each / unit for own, each in zip(effects, null, strict=True))
    used = np.flatnonzero(weights)
    terms = [absorption.data.terms[column] for column in used.tolist()]
    yield Relation("the absorbed effects", terms, weights[used], np.zeros(len(used)), 1.0 + len(dependences), effects)
