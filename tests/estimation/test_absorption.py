"""Absorbed effects, against least squares with a column for every level."""

import pickle
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

from linfit.errors import DataError
from linfit.estimation.absorption import equations, tabulation
from linfit.estimation.absorption.effects import ColumnEffects
from linfit.estimation.absorption.tabulation import FactorTotals
from linfit.inference.clustered import Nesting
from linfit.reading.values import Levels
from linfit.summary.levels import locate


def factor_of(labels):
    names, codes = np.unique(labels, return_inverse=True)
    return [Levels.of(codes.astype(np.int32), [str(name) for name in names])]


def factors_of(labels):
    return [factor_of(each) for each in labels]


def absorbed(labels, matrix, weights=None, chunks=4):
    def again(indexes):
        kept, _ = locate(indexes, factors_of(labels))
        return gathered(labels[:, kept], matrix[kept], None if weights is None else weights[kept], chunks)

    return ColumnEffects.of(gathered(labels, matrix, weights, chunks), again)


def gathered(labels, matrix, weights, chunks):
    """The later chunks are merged first and pickled, as on a cluster."""
    edges = np.unique(np.linspace(0, len(matrix), chunks + 1).astype(int))
    parts = [
        FactorTotals.of(factors_of(labels[:, a:b]), matrix[a:b], None if weights is None else weights[a:b])
        for a, b in pairwise(edges)
    ]
    half = len(parts) // 2
    later = pickle.loads(pickle.dumps(reduce(FactorTotals.merge, parts[half:])))  # noqa: S301
    return reduce(FactorTotals.merge, [*parts[:half], later])


def demeaned(effects, labels, matrix):
    kept, codes = effects.locate(factors_of(labels))
    return effects.demeaned(matrix[kept], codes)


def indicators(labels):
    return np.hstack([each[:, None] == np.unique(each) for each in labels]).astype(float)


def residuals(labels, matrix, weights=None):
    root = np.ones((len(matrix), 1)) if weights is None else np.sqrt(weights)[:, None]
    columns = indicators(labels)
    return matrix - columns @ np.linalg.lstsq(columns * root, matrix * root, rcond=1e-10)[0]


def not_singletons(labels):
    kept = np.ones(labels.shape[1], bool)
    while True:
        alone = kept & np.any([np.bincount(each, kept)[each] == 1 for each in labels], axis=0)
        if not alone.any():
            return kept
        kept &= ~alone


def awkward(random, count):
    """Factors that are sparse, disconnected, nested in the one before, or a sum of two as cohort is."""
    rows = int(random.integers(60, 160))
    part = random.integers(random.integers(1, 4), size=rows)
    labels = []
    for _ in range(count):
        kind = random.integers(5)
        if kind == 0 and labels:
            labels.append(labels[-1] // 3)
        elif kind == 1 and len(labels) > 1:
            labels.append(labels[-1] + labels[-2])
        else:
            labels.append(random.integers(random.integers(1, 14), size=rows) + 20 * part * (kind < 4))
    return np.array(labels)


@pytest.mark.parametrize("limit", ["MOST_FORMING", "MOST_FACTORING", None])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_awkward_panels_equal_the_fit_with_indicators(count, limit, monkeypatch):
    monkeypatch.setattr(tabulation, "FEW_ENTRIES", 30)
    monkeypatch.setattr(tabulation, "MANY_ENTRIES", 30)
    if limit:  # each bars a preconditioner
        monkeypatch.setattr(equations, limit, -1)
    for seed in range(12):
        random = np.random.default_rng([seed, count])
        labels = awkward(random, count)
        rows = labels.shape[1]
        weights = np.exp(2 * random.normal(size=rows)) if seed % 2 else None
        explained = sum(random.normal(size=each.max() + 1)[each] for each in labels)
        matrix = np.column_stack([random.normal(size=(rows, 2)) * [1, 1e-9], explained, np.full(rows, 0.1)])
        effects = absorbed(labels, matrix, weights)

        kept, codes = effects.locate(factors_of(labels))
        assert np.array_equal(kept, not_singletons(labels))
        assert (effects.count, effects.singletons) == (kept.sum(), rows - kept.sum())
        labels, matrix = labels[:, kept], matrix[kept]
        weights = np.ones(len(matrix)) if weights is None else weights[kept]
        assert effects.converged
        assert effects.sizes == [len(set(each)) for each in labels]
        rank = np.linalg.matrix_rank(indicators(labels))
        assert effects.rank.parameters == rank

        rest = effects.demeaned(matrix, codes)
        expected = residuals(labels, matrix, weights)
        assert (np.abs(rest - expected) <= 1e-9 * np.abs(matrix).max(axis=0)).all()
        assert (np.sqrt(weights @ rest**2) <= effects.noise).tolist() == [False, False, True, True]
        multipliers = np.array([1.0, -2, 3, 4])
        fixed = effects.combined(multipliers)
        assert fixed.total(codes) == pytest.approx((matrix - expected) @ multipliers, abs=1e-8)
        for later, found in zip(fixed.effects[1:], codes[1:], strict=True):
            assert np.average(later[found], weights=weights) == pytest.approx(0, abs=1e-9)


def chain(firms):
    """Each worker spends two years at one firm, and then two at the next."""
    worker = np.repeat(np.arange(firms - 1), 4)
    return np.array([worker, worker + np.tile([0, 0, 1, 1], firms - 1)])


def test_a_long_chain_is_solved_in_few_iterations():
    labels = chain(5000)
    random = np.random.default_rng(0)
    noise = random.normal(size=labels.shape[1])
    matrix = np.column_stack([noise + labels[1], np.sqrt(labels[0]) + np.sin(labels[1] / 900)])
    effects = absorbed(labels, matrix)
    rest = demeaned(effects, labels, matrix)
    spells = noise.reshape(-1, 2)  # a chain has no cycle, so each spell gets its own mean
    assert effects.converged and effects.iterations < 40
    assert rest[:, 0] == pytest.approx((spells - spells.mean(axis=1, keepdims=True)).ravel(), abs=1e-7)
    assert np.linalg.norm(rest[:, 1]) <= effects.noise[1]


def test_sums_that_round_one_way_still_converge():
    worker = np.repeat(np.arange(20_000), 4)
    year = np.tile(np.arange(4), 20_000)
    labels = np.array([worker, worker // 20 + (year > 1), year])
    matrix = np.column_stack([0.1 * (year % 2), 0.1 * labels[1]])
    effects = absorbed(labels, matrix, np.full(len(year), 0.1), chunks=1)
    assert effects.converged
    assert np.abs(demeaned(effects, labels, matrix)).max() < 1e-10


def test_an_unfinished_iteration_says_so(monkeypatch):
    monkeypatch.setattr(equations, "MOST_FACTORING", 0)
    monkeypatch.setattr(equations, "DIAGONAL_ROUNDS", (4, 8))
    labels = chain(300)
    effects = absorbed(labels, np.random.default_rng(0).normal(size=(labels.shape[1], 1)))
    assert (effects.converged, effects.iterations) == (False, 12)


def test_huge_means_cost_no_digits():
    random = np.random.default_rng(0)
    labels = random.integers([[20], [7]], size=(2, 400))
    small = random.integers(100, size=(400, 1)).astype(float)
    rest = demeaned(absorbed(labels, small + 1.7e15), labels, small + 1.7e15)
    assert rest == pytest.approx(residuals(labels, small), abs=1e-11)


def test_a_chain_of_singletons_unravels():
    tail = np.arange(200)
    path = np.array([1 + (tail + 1) // 2, 2 + tail // 2])
    labels = np.hstack([[[0, 0, 1, 1], [0, 1, 0, 1]], path])
    matrix = np.random.default_rng(0).normal(size=(204, 1))
    effects = absorbed(labels, matrix)
    assert (effects.singletons, effects.sizes) == (200, [2, 2])
    assert demeaned(effects, labels, matrix) == pytest.approx(residuals(labels[:, :4], matrix[:4]))
    with pytest.raises(DataError, match="all 200 are singletons"):
        absorbed(path, matrix[4:])


@pytest.mark.parametrize(("value", "weight"), [(1, 1), (1e15, 1), (0, 1e18)])
def test_an_extreme_singleton_does_not_touch_the_other_rows(value, weight):
    labels = np.array([[0, 0, 1, 1, 2], [0, 1, 0, 1, 1]])
    matrix = np.array([[0.1, 0.7, 0.2, 1.3, value]]).T
    effects = absorbed(labels, matrix, np.array([1.0, 1, 1, 1, weight]), chunks=1)
    assert effects.singletons == 1
    assert demeaned(effects, labels, matrix) == pytest.approx(residuals(labels[:, :4], matrix[:4]), abs=1e-14)


def test_only_identified_combinations_are_predicted():
    labels = np.array([[0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 2, 2]]).repeat(2, axis=1)
    target = 10.0 * labels[0] + labels[1]
    fixed = absorbed(labels, target[:, None]).combined(np.ones(1))
    codes = fixed.codes(factors_of([[0, 0, 9], [1, 2, 0]]))
    assert fixed.total(codes) == pytest.approx([1, np.nan, np.nan], nan_ok=True)
    assert fixed.unidentified(codes).tolist() == [False, True, False]


@pytest.mark.parametrize("mover", [None, 1, 59])
def test_nesting_is_judged_within_and_across_chunks(mover):
    level = np.arange(60) // 2 % 10
    cluster = level // 3
    if mover is not None:
        cluster[mover - 1 : mover + (mover > 1)] = 7
    parts = [Nesting.of(factor_of(level[a : a + 15]), factor_of(cluster[a : a + 15])) for a in range(0, 60, 15)]
    assert parts[0].merge(parts[1]).merge(parts[2].merge(parts[3])).nested == (mover is None)
