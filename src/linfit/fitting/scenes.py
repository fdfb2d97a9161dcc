"""Gather the numbers that a fit's pictures are drawn from, while its rows can still be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.estimation.estimate import Estimate, slack
from linfit.estimation.solving import GroupFit, minimum_of
from linfit.inference import curves
from linfit.inference.curves import FittedCurve
from linfit.inference.means import Grid, reference_grids
from linfit.inference.runs import History
from linfit.inference.surface import Surface
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import Floats
from linfit.summary.dataset import Dataset

SAMPLE_ROWS = 3000


class Sample(NamedTuple):
    """A value for each row. The `feature` and the `target` are what any absorbed effects leave of them."""

    priority: Floats  # the lowest are kept
    feature: Floats  # the model's only one, if it has only one
    target: Floats
    observed: Floats
    fitted: Floats
    weights: Floats
    standardized: Floats  # residuals
    leverage: Floats


@dataclass(frozen=True, eq=False)
class Sampling:
    """Keeps the rows that draw the lowest random numbers."""

    estimate: Estimate
    feature: int | None

    def map(self, block: Block) -> Sample:
        fitted, residual, leverage, _ = self.estimate.influence(block)
        priority = np.random.default_rng([*block.chunk, int(block.lines[0])]).random(len(residual))
        standardized = self.estimate.pearson_residuals(block, residual) / np.sqrt(slack(leverage))
        feature = block.y if self.feature is None else block.x[:, self.feature]
        observed = block.y + self.estimate.taken_out(block)
        return _lowest(Sample(priority, feature, block.y, observed, fitted, block.weights, standardized, leverage))

    def merge(self, first: Sample, second: Sample) -> Sample:
        return _lowest(Sample(*map(np.append, first, second)))


def _lowest(sample: Sample) -> Sample:
    kept = sample.priority.argsort()[:SAMPLE_ROWS]
    return Sample(*(values[kept] for values in sample))


@dataclass(frozen=True, eq=False)
class Scene:
    """What the pictures of one fit show, beside its result."""

    sample: Sample
    absorbed: bool  # whether effects were, so that a curve is of what they leave
    curve: FittedCurve | None  # of a model with one feature
    effects: list[FittedCurve]
    history: History
    path: dict[str, Floats]  # each slope in the penalty's units, along the cross-validated path
    solver_surface: Surface | None  # on the columns that the solver saw
    scaled_surface: Surface | None


def scenes(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    uncertainties: Mapping[str, Uncertainty],
    level: float,
    panels: Sequence[str],
) -> dict[str, Scene]:
    """Effects take a further pass over the rows."""
    passes = {
        label: (fit.terms.blocks, Sampling(fit.estimate, curves.only_feature(fit))) for label, fit in fits.items()
    }
    samples = dataset.run(passes, "sampling")
    grids = reference_grids(dataset, fits) if "effects" in panels else {}
    return {
        label: _scene(fit, uncertainties[label].covariance, samples[label], grids.get(label), level)
        for label, fit in fits.items()
    }


def _scene(fit: GroupFit, covariance: Covariance | None, sample: Sample, grid: Grid | None, level: float) -> Scene:
    curve = None
    if (feature := curves.only_feature(fit)) is not None:
        curve = curves.feature_curve(fit, covariance, feature, sample.feature, level)
        sample = sample._replace(feature=sample.feature + curves.feature_shift(fit, feature))
    effects = [] if grid is None else curves.effect_curves(fit, covariance, grid, level)
    absorbed = bool(fit.terms.data.design.absorbed)
    return Scene(sample, absorbed, curve, effects, History.of(fit), _path(fit), *_surfaces(fit))


def _path(fit: GroupFit) -> dict[str, Floats]:
    if fit.tuning.slopes is None:
        return {}
    units = fit.group.penalty.units_of(fit.terms.summary)
    slopes = zip(fit.terms.names, fit.tuning.slopes, units, strict=True)
    return {name: row * unit for name, row, unit in slopes if unit}


def _surfaces(fit: GroupFit) -> tuple[Surface | None, Surface | None]:
    if not Surface.suits(fit.problem):
        return None, None
    minimum = fit.solution.w if fit.converged and fit.solution.gap < 1e-5 else minimum_of(fit)
    if minimum is None:
        return None, None
    surface = Surface.of(fit.problem, fit.terms.labels, minimum)
    if not fit.problem.textbook or fit.problem.loss.rowwise:
        return surface, surface
    scaled_minimum = fit.scaled.coordinates.point(fit.problem.coordinates.centred(minimum))
    return surface, Surface.of(fit.scaled, fit.terms.labels, scaled_minimum)
