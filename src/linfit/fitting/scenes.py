"""Gather the numbers that a fit's pictures are drawn from, while its rows can still be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.estimation.estimate import Estimate, slack
from linfit.estimation.solving import GroupFit, minimum_of
from linfit.inference import curves
from linfit.inference.beliefs import Beliefs, LeastSquares
from linfit.inference.curves import FittedCurve
from linfit.inference.playback import Backdrop
from linfit.inference.runs import History
from linfit.inference.surface import Slice, Surface, Valley
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import Floats
from linfit.summary.dataset import Dataset
from linfit.summary.typical import Grid

SAMPLE_ROWS = 3000
ANIMATION = "animation"  # asked for like a panel
_SLICES = ("likelihood", "convexity")
_EXACT = 1e-15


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
    slices: dict[str, Slice]  # for the panels of these names
    least_squares: Floats | None  # along the curve of a shrunk fit
    beliefs: Beliefs | None
    drawn_lines: Mapping[str, Floats]  # along the curve, from the "prior" and the "posterior": a column for each draw
    backdrop: Backdrop | None  # for an animation


def scenes(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    uncertainties: Mapping[str, Uncertainty],
    level: float,
    panels: Sequence[str],
) -> dict[str, Scene]:
    """An animation takes a further pass over the rows, and a slice of a loss on rows takes many."""
    passes = {
        label: (fit.terms.blocks, Sampling(fit.estimate, curves.only_feature(fit))) for label, fit in fits.items()
    }
    samples = dataset.run(passes, "sampling")
    grids = {label: dataset.grid(label) for label in fits if "effects" in panels}
    return {
        label: _scene(dataset, fit, uncertainties[label].covariance, samples[label], grids.get(label), level, panels)
        for label, fit in fits.items()
    }


def _scene(
    dataset: Dataset,
    fit: GroupFit,
    covariance: Covariance | None,
    sample: Sample,
    grid: Grid | None,
    level: float,
    panels: Sequence[str],
) -> Scene:
    feature = curves.only_feature(fit)
    plain = LeastSquares.of(fit) if feature is not None or "posterior" in panels else None
    beliefs = Beliefs.of(fit, plain) if "posterior" in panels else None
    curve, least_squares, lines = None, None, {}
    if feature is not None:
        curve = curves.feature_curve(fit, covariance, feature, sample.feature, level)
        shift = curves.feature_shift(fit, feature)
        sample = sample._replace(feature=sample.feature + shift)
        along = np.insert(curves.powers(fit, curve.x - shift) - fit.estimate.centre, 0, 1, axis=1)
        least_squares = along @ plain.centred if plain else None
        lines = {"prior": along @ beliefs.prior_draws, "posterior": along @ beliefs.posterior_draws} if beliefs else {}
    problem, terms = fit.problem, fit.terms
    wanted = Surface.suits(problem) or Valley.dependence(problem, terms) or {*_SLICES, ANIMATION} & set(panels)
    minimum = _minimum(fit) if wanted else None
    solver_surface, scaled_surface, slices = None, None, {}
    if minimum is not None:
        scaled_minimum = fit.scaled.coordinates.point(problem.coordinates.centred(minimum))
        solver_surface = Surface.under_paths(problem, terms, minimum)
        if Surface.suits(problem) and (terms.shrunk or problem.constraints):
            scaled_surface = Surface.of(fit.scaled, terms.labels, scaled_minimum)
        free = not (terms.shrunk or problem.constraints or fit.instrumentation)
        names = [name for name in _SLICES if name in panels and (free or name == "convexity")]
        slices = {name: Slice.of(fit.scaled, terms, scaled_minimum, name == "likelihood") for name in names}
    return Scene(
        sample,
        bool(terms.data.design.absorbed),
        curve,
        [] if grid is None else curves.effect_curves(fit, covariance, grid, level),
        History.of(fit),
        _path(fit),
        solver_surface,
        scaled_surface,
        slices,
        least_squares,
        beliefs,
        lines,
        Backdrop.of(dataset, terms.data.label, fit, minimum) if ANIMATION in panels else None,
    )


def _path(fit: GroupFit) -> dict[str, Floats]:
    if fit.tuning.slopes is None:
        return {}
    units = fit.group.penalty.units_of(fit.terms.summary)
    slopes = zip(fit.terms.names, fit.tuning.slopes, units, strict=True)
    return {name: row * unit for name, row, unit in slopes if unit}


def _minimum(fit: GroupFit) -> Floats | None:
    """A solver that stopped near it is not near enough to measure its own gap from."""
    return fit.solution.w if fit.converged and fit.solution.gap < _EXACT else minimum_of(fit)
