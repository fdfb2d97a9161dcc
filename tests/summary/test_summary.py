"""Merged summaries and the rank test, against the rows themselves."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from linfit.summary.rank import dependences, under_penalty
from linfit.summary.summary import Summary


@pytest.mark.parametrize(
    ("edges", "width"),
    [([0, 1, 2, 3], 2), ([0, 7, 8, 40], 5), ([0, 90, 95, 200], 70), ([0, 5, 100, 200], 70), ([0, 4, 5, 12], 150)],
)
def test_merged_parts_summarise_all_their_rows(edges, width):
    random = np.random.default_rng(width)
    rows = random.normal(size=(edges[-1], width)) + np.arange(edges[-1])[:, None] / 10
    parts = [Summary.of(rows[first:last]) for first, last in pairwise(edges)]
    before = [part.factor.copy() for part in parts]
    whole = Summary.merged(parts)
    centred = rows - rows.mean(axis=0)
    assert (whole.count, whole.weight) == (len(rows), len(rows))
    assert np.abs(whole.mean - rows.mean(axis=0)).max() < 1e-13
    assert np.abs(whole.factor.T @ whole.factor - centred.T @ centred).max() < 1e-10
    assert not np.tril(whole.factor, -1).any()
    assert len(whole.factor) <= min(width, len(rows) + len(parts))
    assert all(np.array_equal(part.factor, factor) for part, factor in zip(parts, before, strict=True))


def test_a_large_mean_costs_no_digits_of_the_spread():
    small = np.random.default_rng(0).integers(0, 100, (64, 2)).astype(float)
    whole = Summary.merged([Summary.of(part + 2.0**40) for part in np.split(small, 4)])
    assert whole.deviation == approx(small.std(axis=0), rel=1e-14)


def test_chosen_columns_and_the_sse_of_any_line():
    random = np.random.default_rng(0)
    rows, slopes, centre = random.normal(size=(20, 5)), random.normal(size=2), random.normal(size=2)
    residual = rows[:, -1] - 3 - (rows[:, [1, 3]] - centre) @ slopes
    assert Summary.of(rows).columns([1, 3]).sse(3, slopes, centre) == approx(residual @ residual, rel=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(15))
def test_dependent_columns_are_those_that_add_no_rank(seed, intercept):
    random = np.random.default_rng(seed)
    height = random.integers(3, 12)
    x = random.integers(-3, 4, (height, 5)) @ (random.integers(-2, 3, (5, 9)) * (random.random((5, 9)) < 0.4))
    x = x + random.integers(0, 2, 9)
    plain = x - x[0] if intercept else x
    ranks = [0] + [np.linalg.matrix_rank(plain[:, : column + 1]) for column in range(9)]
    x = x * 10 ** random.uniform(-6, 6, 9)
    found = dependences(Summary.of(np.column_stack([x, random.normal(size=height)])), intercept)
    assert [each.column for each in found] == np.flatnonzero(np.diff(ranks) == 0).tolist()
    centred = x - x.mean(axis=0) if intercept else x
    for each in found:
        size = np.abs(x[:, each.column]).max()
        assert centred[:, each.others] @ each.weights == approx(centred[:, each.column], abs=1e-9 * size)


def test_dependence_is_judged_by_the_rounding_of_the_values_as_written():
    start, duration, noise, y = np.random.default_rng(0).uniform(0, 100, (4, 50))
    start += 1.7e9
    found = dependences(Summary.of(np.column_stack([start, start + duration, duration, y])), intercept=True)
    assert [(each.column, each.others) for each in found] == [(2, [0, 1])]
    assert not dependences(Summary.of(np.column_stack([duration, duration + 1e-9 * noise, y])), intercept=True)


def test_computed_columns_are_judged_by_the_noise_that_they_state():
    a, left_over, apart, y = np.random.default_rng(0).normal(size=(4, 50))
    summary = Summary.of(np.column_stack([a, 1e-9 * left_over, a + 1e-9 * apart, y]))
    noise = np.full(3, 1e-7)
    assert not dependences(summary, intercept=False)
    assert [(each.column, each.others) for each in dependences(summary, False, noise)] == [(1, []), (2, [0])]
    assert [each.column for each in under_penalty(summary, False, None, noise)] == [1]
