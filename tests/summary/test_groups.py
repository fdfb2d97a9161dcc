"""Summaries of many groups at once, against each group's own means and sums of products."""

import pickle
from functools import reduce

import numpy as np
import pytest

from linfit.numerics.stacks import take
from linfit.reading.values import Levels
from linfit.summary import accumulation
from linfit.summary.accumulation import GroupedSummaries


def levels_of(labels):
    names, codes = np.unique(labels, return_inverse=True)
    return Levels.of(codes, [str(name) for name in names])


def summarised(matrix, weights, group, level, chunks):
    """Each chunk has only the columns that are not zero in it. The later ones are merged first, as on a cluster."""
    parts = []
    for rows in np.array_split(np.arange(len(matrix)), chunks):
        keys = tuple(np.flatnonzero(matrix[rows].any(axis=0)).tolist())
        parts.append(
            GroupedSummaries.of(
                keys,
                matrix[rows][:, keys],
                None if weights is None else weights[rows],
                [levels_of(group[rows])],
                None if level is None else levels_of(level[rows]),
            )
        )
    later = pickle.loads(pickle.dumps(reduce(GroupedSummaries.merge, parts[chunks // 2 :])))  # noqa: S301
    return reduce(GroupedSummaries.merge, [*parts[: chunks // 2], later]).finish(lambda name: f"is {name}")


@pytest.mark.parametrize(("rows", "width", "count"), [(900, 3, 200), (5000, 4, 3), (1500, 70, 1), (900, 70, 6)])
@pytest.mark.parametrize("seed", range(4))
def test_each_group_has_its_own_means_and_products(rows, width, count, seed, monkeypatch):
    monkeypatch.setattr(accumulation, "FEW_ROWS", 1)
    monkeypatch.setattr(accumulation, "FEW_NUMBERS", 1)
    random = np.random.default_rng(seed)
    matrix = random.normal(3, size=(rows, width))
    matrix[: rows // 2, 1] *= seed == 0
    group = (random.random(rows) ** 3 * count).astype(int)
    weights = random.uniform(0.1, 9, rows) if seed % 2 else None
    level = random.integers(4, size=rows) if seed > 1 else None
    found = summarised(matrix, weights, group, level, chunks=7)

    keys = tuple(range(width))
    if level is not None:
        keys = ("is 3", *keys[::-1], "is 1")
        matrix = np.column_stack([level == 3, matrix[:, ::-1], level == 1])
    labels = found.groups.names()[0]
    assert sorted(map(int, labels)) == sorted(set(group))
    chosen = random.permutation(len(labels))
    stack = found.stack(chosen, keys)
    for place, code in enumerate(chosen):
        inside = group == int(labels[code])
        own = np.ones(inside.sum()) if weights is None else weights[inside]
        mean = own @ matrix[inside] / own.sum()
        centred = matrix[inside] - mean
        for summary in [take(stack, place), take(found.stack(np.array([code]), keys), 0)][: 2 if place < 9 else 1]:
            assert summary.count == inside.sum()
            assert np.allclose([summary.weight, summary.log_weight], [own.sum(), np.log(own).sum()])
            assert np.allclose(summary.mean, mean, rtol=0, atol=1e-13)
            assert np.allclose(summary.factor.T @ summary.factor, centred.T * own @ centred, rtol=1e-12, atol=1e-10)
            assert not np.tril(summary.factor, -1).any()


def test_huge_means_cost_no_digits():
    random = np.random.default_rng(0)
    small = random.integers(100, size=(600, 2)).astype(float)
    group = random.integers(20, size=600)
    found = summarised(small + 1.7e15, None, group, random.integers(3, size=600), chunks=9)
    stack = found.stack(np.arange(20), (0, 1))
    for label, factor in zip(found.groups.names()[0], stack.factor, strict=True):
        own = small[group == int(label)]
        assert factor.T @ factor == pytest.approx(np.cov(own.T, bias=True) * len(own), rel=1e-13, abs=1e-9)


def test_few_rows_of_many_columns_stay_few():
    matrix = np.random.default_rng(0).normal(size=(40, 900))
    found = summarised(matrix, None, np.zeros(40, int), None, chunks=4)
    assert len(found.stack(np.array([0]), tuple(range(900))).factor[0]) < 50
