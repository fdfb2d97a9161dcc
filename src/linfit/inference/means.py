"""A factor's marginal means and all differences between them, with Tukey's adjustment."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np

from linfit import limits
from linfit.design.columns import Columns
from linfit.design.design import Design, Effect, Term, effect_of, in_reading_order
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import Selection
from linfit.design.variable import Variable
from linfit.errors import DataError, listed, quoted, suggestion
from linfit.estimation.solving import GroupFit
from linfit.inference.coefficients import estimable
from linfit.inference.distributions import Distribution, StudentT
from linfit.inference.wald import Covariance, Estimates, Inferred
from linfit.numerics.linalg import Floats
from linfit.reading import arrays
from linfit.reading.column import matches
from linfit.reading.table import Table
from linfit.reading.values import Levels, numbers_of
from linfit.summary.dataset import Dataset

Values: TypeAlias = Sequence[str] | Floats
Grid = Mapping[str, Values]  # for each column that a prediction reads
_FAR_TAIL = 1e-9  # below this, SciPy's integral has few digits, and Bonferroni's bound is close


def reference_grids(dataset: Dataset, labels: Collection[str]) -> dict[str, Grid]:
    """Of these groups' used rows. It takes one pass."""
    found = dataset.reader.reduce(_GridJob(dataset.design, frozenset(labels)), "typical values") or {}
    return {label: {name: each.values() for name, each in columns.items()} for label, columns in found.items()}


def typical_rows(
    design: Design, terms: Sequence[Term], grid: Grid, column: str, values: Values
) -> tuple[Floats, Floats]:
    """For each value of one column: the terms, and the offset, each averaged over the other columns' grid."""
    grid = {**grid, column: values}
    x = np.empty((len(values), len(terms)))
    by_effect: dict[Effect, list[int]] = {}
    for place, term in enumerate(terms):
        by_effect.setdefault(effect_of(term), []).append(place)
    for effect, places in by_effect.items():
        frame = _crossed(design, grid, column, [design.variables[place] for place in effect])
        layout = Layout([terms[place] for place in places])
        height = len(frame.columns) // len(values)
        for row in range(len(values)):
            x[row, places] = frame.matrix(layout, slice(row * height, (row + 1) * height)).mean(axis=0)
    if design.offset is None:
        return x, np.zeros(len(values))
    offsets = _crossed(design, grid, column, [design.offset]).columns.values(design.offset)
    return x, offsets.reshape(len(values), -1).mean(axis=1)


def _crossed(design: Design, grid: Grid, slowest: str, variables: Sequence[Variable]) -> ModelFrame:
    """Every combination of the values of these variables' columns, for each value of the slowest."""
    names = list(dict.fromkeys([slowest, *(name for each in variables for name in (*each.numbers, *each.texts))]))
    codes = np.indices([len(grid[name]) for name in names]).reshape(len(names), -1)
    numbers = {}
    levels = {}
    for name, own in zip(names, codes, strict=True):
        values = grid[name]
        if not isinstance(values, np.ndarray):
            levels[name] = Levels.of(own, list(values))
            values = _as_numbers(design, name, values)
        numbers[name] = values[own]
    return ModelFrame(design, Columns(np.zeros(codes.shape[1], int), numbers, levels))


def _as_numbers(design: Design, name: str, levels: Sequence[str]) -> Floats:
    """For a column that serves both as a factor and as a number."""
    table = Table((0, 0), {name: arrays.from_texts(levels)}, np.arange(len(levels)), len(levels))
    used = name in design.predictor_numbers
    return numbers_of(table, design.columns[name], strict=False) if used else np.zeros(len(levels))


@dataclass
class _Seen:
    """Of one column: all its levels, or the sum of its numbers and up to three of them."""

    levels: set[str]
    numbers: set[float]
    total: float = 0.0
    count: int = 0

    def values(self) -> Values:
        if self.levels:
            return sorted(self.levels)
        return np.array(sorted(self.numbers) if len(self.numbers) == 2 else [self.total / self.count])


@dataclass(frozen=True)
class _GridJob:
    design: Design
    labels: frozenset[str]

    def map(self, selection: Selection) -> dict[str, dict[str, _Seen]]:
        design = self.design
        columns, order = selection.sorted()
        texts = [name for variable in filter(None, [*design.variables, design.offset]) for name in variable.texts]
        found: dict[str, dict[str, _Seen]] = {}
        for label, start, stop in selection.runs(order):
            if label not in self.labels:
                continue
            seen = found[label] = {}
            for name in design.predictor_numbers:
                values = columns.numbers[name][start:stop]
                seen[name] = _Seen(set(), set(np.unique(values)[:3].tolist()), float(values.sum()), len(values))
            for name in texts:
                levels = columns.levels[name]
                seen[name] = _Seen({levels.names[code] for code in np.unique(levels.codes[start:stop]).tolist()}, set())
        return found

    def merge(
        self, first: dict[str, dict[str, _Seen]], second: dict[str, dict[str, _Seen]]
    ) -> dict[str, dict[str, _Seen]]:
        for label, columns in second.items():
            if first.setdefault(label, columns) is columns:
                continue
            for name, seen in columns.items():
                mine = first[label][name]
                mine.levels |= seen.levels
                mine.numbers = set(sorted(mine.numbers | seen.numbers)[:3])
                mine.total += seen.total
                mine.count += seen.count
        return first


@dataclass(frozen=True)
class Mean:
    estimate: float
    std_error: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Difference:
    estimate: float
    std_error: float
    p_value: float


@dataclass(frozen=True)
class MarginalMeans:
    """On the scale of the linear predictor."""

    levels: dict[str, Mean]
    pairs: dict[str, Difference]
    offset: float | None = None  # the value at which the offset is held


def factor_named(design: Design, name: str) -> str:
    predicting = design.without_instruments()
    factors = [predicting.variables[place].column for place in predicting.factors]
    found = matches(name, factors)
    if len(found) != 1:
        hint = suggestion(name, factors) if factors else "It has none; --categorical makes a column one."
        raise DataError(f"--means: the model has no factor {quoted(name)}. {hint}")
    return found[0]


def marginal_means(fit: GroupFit, covariance: Covariance, grid: Grid, factor: str, level: float) -> MarginalMeans:
    terms = fit.terms
    names = in_reading_order(map(str, grid[factor]))
    if len(names) > limits.COMPARED_LEVELS:
        raise DataError(
            f"--means compares at most {limits.COMPARED_LEVELS} levels, and {quoted(factor)} has {len(names):,}."
        )
    x, offsets = typical_rows(terms.data.design, terms.data.terms, grid, factor, names)
    known = estimable(terms, np.column_stack([np.ones(len(x)), x]), centred=True)
    if not known.all():
        unknown = listed(quoted(names[row]) for row in np.flatnonzero(~known))
        raise DataError(
            f"--means: the mean of {quoted(factor)} is not estimable for {unknown}, because it averages over "
            "combinations that the data lack. Leave out the product or the nested factor, or use --test."
        )
    means = Estimates.of_rows(fit.estimate.centred, fit.estimate.centre, covariance, x[:, terms.kept], offsets)
    pairs = list(combinations(range(len(names)), 2))
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    differences = means.mapped(lambda each: each[first] - each[second]).table(level)
    return MarginalMeans(
        {
            name: Mean(row.estimate, row.std_error, row.lower, row.upper)
            for name, row in zip(names, means.table(level), strict=True)
        },
        {
            f"{names[a]} - {names[b]}": Difference(
                row.estimate, row.std_error, _tukey(row, len(names), covariance.distribution)
            )
            for (a, b), row in zip(pairs, differences, strict=True)
        },
        None if terms.data.design.offset is None else float(offsets.mean()),
    )


def _tukey(difference: Inferred, means: int, distribution: Distribution) -> float:
    """The chance that the widest of all differences would be as wide as this one."""
    bonferroni = difference.p_value * math.comb(means, 2)
    if means == 2 or not bonferroni > _FAR_TAIL:
        return bonferroni
    from scipy.stats import studentized_range

    df = distribution.df if isinstance(distribution, StudentT) else math.inf
    return min(float(studentized_range.sf(math.sqrt(2) * abs(difference.t), means, df)), bonferroni)
