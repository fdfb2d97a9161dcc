"""Marginal means of one factor or several, and all differences between them, with Tukey's adjustment."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from linfit import limits
from linfit.design.columns import Columns
from linfit.design.derived import Derived, derived_again
from linfit.design.design import Design, Effect, Term, effect_of, in_reading_order
from linfit.design.expression import columns_in
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.variable import Variable
from linfit.errors import DataError, listed, quoted, suggestion
from linfit.inference.distributions import Distribution, StudentT
from linfit.inference.subject import Subject
from linfit.inference.wald import Inferred
from linfit.numerics.linalg import Floats, Integers
from linfit.reading import arrays
from linfit.reading.column import Column, matches
from linfit.reading.table import Table
from linfit.reading.values import Levels, numbers_of
from linfit.summary.typical import Grid, Values

_FAR_TAIL = 1e-9  # below this, SciPy's integral has few digits, and Bonferroni's bound is close


class TypicalRows(NamedTuple):
    cells: Integers  # a row for each combination that exists, with the place of each column's value
    x: Floats
    offsets: Floats


def typical_rows(design: Design, terms: Sequence[Term], grid: Grid, chosen: Mapping[str, Values]) -> TypicalRows:
    """At each combination of some columns' values, the first varying fastest: the terms, averaged over the grid."""
    grid = replace(grid, values={**grid.values, **chosen})
    shape = [len(each) for each in chosen.values()]

    def cells(variables: Sequence[Variable]) -> tuple[ModelFrame, dict[int, tuple[Integers, Floats]]]:
        """All combinations of these variables' columns, and for each chosen one its rows and their shares."""
        names = [name for each in variables for name in (*each.numbers, *each.texts)]
        following = followers(design, grid, names, chosen)
        names += [each.name for column in following.values() for each in column.inputs]
        codes, weights = _crossed(grid, [*chosen, *(name for name in names if name not in following)])
        keys = np.ravel_multi_index([codes[name] for name in chosen], shape, order="F")
        rows = {key: np.flatnonzero(keys == key) for key in np.unique(keys).tolist()}
        frame = ModelFrame(design, derived_again(following.values(), _columns(design, grid, codes)))
        return frame, {key: (own, weights[own] / weights[own].sum()) for key, own in rows.items()}

    keys = list(cells([])[1])
    x, offsets = np.empty((len(keys), len(terms))), np.zeros(len(keys))
    by_effect: dict[Effect, list[int]] = {}
    for place, term in enumerate(terms):
        by_effect.setdefault(effect_of(term), []).append(place)
    for effect, places in by_effect.items():
        frame, shares = cells([design.variables[place] for place in effect])
        layout = Layout([terms[place] for place in places])
        x[:, places] = [weights @ frame.matrix(layout, rows) for rows, weights in shares.values()]
    if design.offset is not None:
        frame, shares = cells([design.offset])
        offsets[:] = [weights @ frame.columns.values(design.offset)[rows] for rows, weights in shares.values()]
    return TypicalRows(np.column_stack(np.unravel_index(keys, shape, order="F")), x, offsets)


def followers(design: Design, grid: Grid, names: Iterable[str], held: Collection[str] = ()) -> dict[str, Derived]:
    """Of these columns and their inputs, those that the grid's other columns determine, each after its own inputs."""
    found: dict[str, Derived] = {}
    for name in names:
        if name in held or not isinstance(column := design.columns.get(name), Derived) or not column.inputs:
            continue
        inputs = [each.name for each in column.inputs]
        earlier = followers(design, grid, inputs, held)
        compared = columns_in(column.expression, "level")
        if all(each in earlier or each in grid.values for each in inputs) and not any(
            isinstance(grid.values.get(each), np.ndarray) for each in compared
        ):
            found |= earlier | {name: column}
    return found


def _crossed(grid: Grid, names: Sequence[str]) -> tuple[dict[str, Integers], Floats]:
    """The combinations of these columns' values, as places in the grid, and their weights.

    An outer factor's levels count equally, and within each, so do those of an inner factor that occur there.
    """
    wanted = dict.fromkeys(names)
    for _ in grid.nests:
        wanted |= {name: None for nest in grid.nests if not wanted.keys().isdisjoint(nest) for name in nest}
    codes: dict[str, Integers] = {}
    weights: Floats = np.ones(1)
    for name in sorted(wanted, key=lambda name: sum(inner == name for _, inner in grid.nests)):
        values = grid.values[name]
        if len(weights) * len(values) > limits.GROUP_CELLS // 10:
            raise DataError("there are too many combinations of levels to average over. Use fewer factors in products.")
        allowed = np.ones((len(weights), len(values)), bool)
        for nest, pairs in grid.nests.items():
            if name in nest and (other := nest[nest[0] == name]) in codes:
                met = pairs if nest[1] == name else {pair[::-1] for pair in pairs}
                allowed &= np.array([[(a, b) in met for b in values] for a in grid.values[other]])[codes[other]]
        rows, own = np.nonzero(allowed)
        codes = {each: earlier[rows] for each, earlier in codes.items()} | {name: own}
        weights = weights[rows] / allowed.sum(axis=1)[rows]
    return codes, weights


def _columns(design: Design, grid: Grid, codes: Mapping[str, Integers]) -> Columns:
    numbers = {}
    levels = {}
    for name, own in codes.items():
        values = grid.values[name]
        if not isinstance(values, np.ndarray):
            levels[name] = Levels.of(own, list(values))
            values = level_values(design, name, values)
        numbers[name] = values[own]
    return Columns(np.zeros(len(own), int), numbers, levels)


def level_values(design: Design, name: str, levels: Sequence[str]) -> Floats:
    """For a column that serves both as a factor and as a number."""
    if name not in design.numbers:
        return np.zeros(len(levels))
    column = design.columns[name]
    table = Table((0, 0), {name: arrays.from_texts(levels)}, np.arange(len(levels)), len(levels))
    return numbers_of(table, Column(name, "number") if isinstance(column, Derived) else column, strict=False)


@dataclass(frozen=True)
class Mean:
    estimate: float
    std_error: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Difference:
    """Its test and its interval allow for all the pairs."""

    estimate: float
    std_error: float
    p_value: float
    lower: float = math.nan
    upper: float = math.nan


@dataclass(frozen=True)
class MarginalMeans:
    """On the scale of the linear predictor."""

    levels: dict[str, Mean]
    pairs: dict[str, Difference]
    offset: float | None = None  # the value at which the offset is held


def factors_named(design: Design, text: str) -> list[str]:
    """A factor, or several between colons."""
    factors = [design.variables[place].column for place in design.factors]
    found = []
    for name in [text] if matches(text, factors) else text.split(":"):
        if len(own := matches(name, factors)) != 1:
            hint = suggestion(name, factors) if factors else "It has none; --categorical makes a column one."
            raise DataError(f"--means: the model has no factor {quoted(name)}. {hint}")
        found += own
    return list(dict.fromkeys(found))


def marginal_means(subject: Subject, factors: Sequence[str], level: float) -> MarginalMeans:
    """Of several factors, a combination that is not estimable is left out."""
    design, grid, title = subject.design, subject.predictor.grid, quoted(":".join(factors))
    if grid is None:
        raise DataError("this model keeps no typical values, which means need. Fit it again with --means.")
    levels = {factor: in_reading_order(map(str, grid.values[factor])) for factor in factors}
    _check_few(max(map(len, levels.values())), title)
    cells, x, offsets = typical_rows(design, subject.terms, grid, levels)
    names = [":".join(own[place] for own, place in zip(levels.values(), cell, strict=True)) for cell in cells]
    forms = np.column_stack([np.ones(len(x)), x - subject.padded(subject.predictor.centre)])
    known = subject.estimable(forms)
    if not (known.any() if len(factors) > 1 else known.all()):
        unknown = listed(quoted(names[row]) for row in np.flatnonzero(~known))
        raise DataError(
            f"--means: the mean of {title} is not estimable for {unknown}, because it averages over combinations that "
            "the data lack. Ask for the means of combinations, as in --means a:b, or leave out the product."
        )
    names, forms, offsets = list(compress(names, known)), forms[known], offsets[known]
    _check_few(len(names), title)
    means = subject.with_gradient(forms @ subject.padded(subject.predictor.centred) + offsets, forms)
    pairs = list(combinations(range(len(names)), 2))
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    assert means.covariance is not None
    distribution = means.covariance.distribution
    reach = _tukey_reach(len(names), distribution, level)
    differences = {}
    for (a, b), row in zip(pairs, means.mapped(lambda each: each[first] - each[second]).table(level), strict=True):
        ends = row.estimate - reach * row.std_error, row.estimate + reach * row.std_error
        p_value = _tukey(row, len(names), distribution)
        differences[f"{names[a]} - {names[b]}"] = Difference(row.estimate, row.std_error, p_value, *ends)
    rows = (Mean(row.estimate, row.std_error, row.lower, row.upper) for row in means.table(level))
    held = None if design.offset is None else float(offsets.mean())
    return MarginalMeans(dict(zip(names, rows, strict=True)), differences, held)


def _check_few(count: int, title: str) -> None:
    if count > limits.COMPARED_LEVELS:
        raise DataError(f"--means compares at most {limits.COMPARED_LEVELS} levels, and {title} has {count:,}.")


def _tukey_reach(means: int, distribution: Distribution, level: float) -> float:
    """In standard errors: the reach of intervals that hold all the differences at once."""
    if means <= 2:
        return float(distribution.interval(level, np.ones(1), np.ones((1, 1)), 0.0)[1][0])
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(level, means, _df(distribution))) / math.sqrt(2)


def _df(distribution: Distribution) -> float:
    return distribution.df if isinstance(distribution, StudentT) else math.inf


def _tukey(difference: Inferred, means: int, distribution: Distribution) -> float:
    """The chance that the widest of all differences would be as wide as this one."""
    bonferroni = difference.p_value * math.comb(means, 2)
    if means == 2 or not bonferroni > _FAR_TAIL:
        return bonferroni
    from scipy.stats import studentized_range

    return min(float(studentized_range.sf(math.sqrt(2) * abs(difference.t), means, _df(distribution))), bonferroni)
