"""Gather the numbers that pictures are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linfit.inference.sampling import COLUMNS, Sampling
from linfit.inference.wald import critical_value
from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.problem import Problem
from linfit.solvers._trace import Point
from linfit.workflows.attempt import Attempt
from linfit.workflows.study import Study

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


def scenes(study: Study, attempts: Mapping[str, Attempt], level: float) -> dict[str, Scene]:
    if len(attempts) > MOST_SCENES:
        study.notes.append(f"--plot draws only the first {MOST_SCENES} of {len(attempts):,} groups.")
    shown = dict(list(attempts.items())[:MOST_SCENES])
    passes = {label: (each.case.terms, Sampling(each.estimate, _feature(each))) for label, each in shown.items()}
    found = {}
    for label, rows in study.revisit(passes, "sampling").items():
        attempt, feature, sample = (
            shown[label],
            passes[label][1].feature,
            dict(zip(COLUMNS, rows.T, strict=True)),
        )
        case, band, path = attempt.case, None, {}
        if feature is not None:
            variable = study.design.variables[case.terms[feature][0][0]]
            dated = study.design.columns[variable.column].kind == "date" and variable.expression[0] == "column"
            band = _band(
                attempt, variable.name + " (days since 1970-01-01)" * dated, sample["feature"], variable.shift, level
            )
            sample["feature"] = sample["feature"] + variable.shift
        if attempt.curve is not None:
            units = case.penalty.units_of(case.summary)
            path = {
                name: row * unit
                for name, row, unit in zip(case.names, attempt.curve.slopes, units, strict=True)
                if unit
            }
        found[label] = Scene(sample, band, [] if attempt.entry.solver.direct else attempt.solution.trace.points, path)
    return {label: found[label] for label in shown}


def _feature(attempt: Attempt) -> int | None:
    """The column that holds the model's only feature, if all terms are powers of it."""
    design, terms = attempt.case.study.design, attempt.case.terms
    if (
        design.factors
        or len({each.expression for each in design.variables}) != 1
        or any(len(term) > 1 for term in terms)
    ):
        return None
    return next((column for column, term in enumerate(terms) if term[0][1] == 1), None)


def _band(attempt: Attempt, name: str, values: Floats, shift: float, level: float) -> Band:
    estimate, grid = attempt.estimate, np.linspace(values.min(), values.max(), _GRID)
    x = np.column_stack([grid ** int(term[0][1]) for term in attempt.case.terms])
    spread, reach = np.full(_GRID, np.nan), critical_value(level, estimate.df)
    if estimate.factor is not None:
        spread = lengths(estimate.factor[0] + (x - estimate.centre) @ estimate.factor[1:], axis=1)
    sigma = np.nan if attempt.case.study.design.weights else estimate.sigma
    return Band(name, grid + shift, estimate.fitted(x), reach * spread, reach * np.hypot(spread, sigma))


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
