"""Gather the numbers that a fit's pictures are drawn from, while its rows can still be read."""

from collections.abc import Mapping
from itertools import islice

from linfit.estimation.group_fit import GroupFit
from linfit.estimation.minimum import minimum_of
from linfit.inference import curves
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.grids import Grid, reference_grids
from linfit.inference.sampling import Sample, Sampling
from linfit.inference.surface import Surface
from linfit.numerics.linalg import Floats
from linfit.results.history import History
from linfit.summary.dataset import Dataset
from linfit.workflows.plot_data import MOST_SCENES, Pictures, Scene


def gathered(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    uncertainties: Mapping[str, Uncertainty],
    level: float,
    pictures: Pictures,
) -> dict[str, Scene]:
    """Of the first few groups."""
    shown = dict(islice(fits.items(), MOST_SCENES))
    passes = {
        label: (fit.terms.blocks, Sampling(fit.estimate, curves.only_feature(fit))) for label, fit in shown.items()
    }
    samples = dataset.run(passes, "sampling")
    grids = reference_grids(dataset, shown) if pictures.effects else {}
    return {
        label: _scene(fit, uncertainties[label].covariance, samples[label], grids.get(label), level)
        for label, fit in shown.items()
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
