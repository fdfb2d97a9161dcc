"""Gather the numbers that pictures are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linfit.design.encodings import Polynomial
from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.sampling import COLUMNS, Sampling
from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.problem import Problem
from linfit.solvers._trace import Point
from linfit.summary.dataset import Dataset

MOST_SCENES = 6
_GRID = 120
_WILD = 2.5  # times the distance from the start to the minimum


@dataclass(frozen=True)
class Band:
    """The fitted curve of a model with one feature. A reach is half an interval's width, or NaN."""

    name: str
    x: Floats
    fitted: Floats
    confidence: Floats
    prediction: Floats


@dataclass(frozen=True)
class Scene:
    """One fit."""

    sample: dict[str, Floats]
    band: Band | None
    trace: list[Point]
    path: dict[str, Floats]  # each slope in the penalty's units, along the cross-validated path


@dataclass(frozen=True)
class Landscape:
    """The loss over two coefficients, with each solver's path."""

    names: list[str]
    x: Floats
    y: Floats
    gap: Floats
    best: Floats
    paths: dict[str, Floats]


def scenes(
    dataset: Dataset, fits: Mapping[str, GroupFit], uncertainties: Mapping[str, Uncertainty], level: float
) -> dict[str, Scene]:
    """Of the first few groups."""
    shown = dict(list(fits.items())[:MOST_SCENES])
    passes = {label: (fit.terms.blocks, Sampling(fit.estimate, _feature(fit))) for label, fit in shown.items()}
    samples = dataset.run(passes, "sampling")
    return {label: _scene(fit, uncertainties[label].covariance, samples[label], level) for label, fit in shown.items()}


def _scene(fit: GroupFit, covariance: Covariance | None, rows: Floats, level: float) -> Scene:
    design = fit.terms.data.design
    sample = dict(zip(COLUMNS, rows.T, strict=True))
    band = None
    if (feature := _feature(fit)) is not None:
        variable = design.variables[fit.terms.terms[feature][0][0]]
        dated = design.columns[variable.column].kind == "date" and variable.expression[0] == "column"
        name = f"{variable.name} (days since 1970-01-01)" if dated else variable.name
        band = _band(fit, covariance, name, sample["feature"], variable.shift, level)
        sample["feature"] = sample["feature"] + variable.shift
    path = {}
    if fit.tuning.curve is not None:
        slopes = zip(
            fit.terms.names, fit.tuning.curve.slopes, fit.group.penalty.units_of(fit.terms.summary), strict=True
        )
        path = {name: row * unit for name, row, unit in slopes if unit}
    return Scene(sample, band, [] if fit.choice.solver.direct else fit.solution.trace.points, path)


def _feature(fit: GroupFit) -> int | None:
    """The column that holds the model's only feature, if all terms are powers of it."""
    variables = fit.terms.data.design.variables
    terms = fit.terms.terms
    powers = all(isinstance(each.encoding, Polynomial) for each in variables)
    if not powers or len({each.expression for each in variables}) != 1 or any(len(term) > 1 for term in terms):
        return None
    return next((column for column, term in enumerate(terms) if term[0][1] == 1), None)


def _band(fit: GroupFit, covariance: Covariance | None, name: str, values: Floats, shift: float, level: float) -> Band:
    estimate = fit.estimate
    grid = np.linspace(values.min(), values.max(), _GRID)
    x = np.column_stack([grid ** int(term[0][1]) for term in fit.terms.terms])
    confidence = prediction = np.full(_GRID, np.nan)
    if covariance is not None:
        reach = covariance.distribution.critical_value(level)
        confidence = reach * lengths(covariance.root[0] + (x - estimate.centre) @ covariance.root[1:], axis=1)
        if fit.terms.data.design.weights is None:
            prediction = np.hypot(confidence, reach * covariance.sigma)
    return Band(name, grid + shift, estimate.predictor(x), confidence, prediction)


def landscape(problem: Problem, names: Sequence[str], best: Floats, paths: Mapping[str, Floats]) -> Landscape | None:
    """For two coefficients, or for two slopes with the intercept at its best, in the solvers' coordinates."""
    if problem.loss.rowwise or not paths or not (problem.size == 2 or (problem.size == 3 and problem.intercept)):
        return None
    # The frame holds the start, the minimum and every path that does not swing wildly.
    ends, sizes = np.array([next(iter(paths.values()))[0], best])[:, -2:], lengths(problem.matrix)[-2:]
    natural = max(np.abs(ends[0] - ends[1]) @ sizes, 1e-3) / sizes
    tame = [path[:, -2:] for path in paths.values() if (np.abs(path[:, -2:] - ends[1]) <= _WILD * natural).all()]
    low, high = np.vstack([ends, *tame]).min(axis=0), np.vstack([ends, *tame]).max(axis=0)
    margin = np.maximum(0.2 * (high - low), 0.1 * natural)
    x, y = np.linspace(low - margin, high + margin, _GRID).T
    grid = np.zeros((_GRID, _GRID, problem.size))
    grid[..., -2], grid[..., -1] = np.meshgrid(x, y)
    if problem.size == 3:
        ones = problem.matrix[:, 0]
        grid[..., 0] = (problem.target - grid[..., 1:] @ problem.matrix[:, 1:].T) @ ones / (ones @ ones)
    residuals = grid @ problem.matrix.T - problem.target
    values = ((residuals**2).sum(axis=-1) + grid**2 @ problem.ridge) / 2 + np.abs(grid) @ problem.lasso
    labels = [name if problem.textbook else f"{name} (scaled)" for name in names[-2:]]
    flat = {label: path[:, -2:] for label, path in paths.items()}
    return Landscape(labels, x, y, values - min(problem.value(best), values.min()), best[-2:], flat)
