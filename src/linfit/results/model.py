"""All that is kept of a fit."""

from dataclasses import dataclass
from typing import Any

from linfit.design.design import Design, Term
from linfit.numerics.linalg import Floats

Record = dict[str, Any]


@dataclass(frozen=True)
class Relation:
    """A dependence among terms in the training rows: |weights·(terms − centre)| ≤ tolerance."""

    name: str
    terms: list[Term]
    weights: Floats
    centre: Floats
    tolerance: float


@dataclass(frozen=True)
class Fit:
    """One group's fit. It predicts line[0] + (terms − centre)·line[1:]."""

    terms: list[Term]
    centre: Floats
    line: Floats
    factor: Floats | None  # FFᵀ is the line's covariance
    sigma: float
    df: float
    levels: set[tuple[int, str]]
    least: Floats  # of each numeric feature in the training rows
    greatest: Floats
    relations: list[Relation]


@dataclass(frozen=True)
class FittedModel:
    design: Design
    fits: dict[str, Fit]
    level: float
    record: Record  # what `fit --format json` prints
