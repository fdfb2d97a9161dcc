"""Codes and sums by level, against Python's dictionaries."""

import pickle
from collections import defaultdict
from functools import reduce

import numpy as np
import pytest

from linfit.reading.values import Levels
from linfit.summary.levels import UNSEEN, LevelIndex, LevelSums

AWKWARD = [
    "",
    "a",
    "a\0",
    "a:b",
    "b",
    ":b",
    "a:",
    "é",
    "e\u0301",
    "01",
    "1",
    "12345678",
    "123456789",
    "x" * 99,
    "x" * 98,
]


def chunk(random, names, columns, rows):
    """A factor with dictionaries of its own, and each row's level."""
    dictionaries = [[names[place] for place in random.permutation(len(names))] for _ in range(columns)]
    factor = [Levels.of(random.integers(len(names), size=rows, dtype=np.int32), each) for each in dictionaries]
    return factor, list(zip(*([column.names[code] for code in column.codes] for column in factor), strict=True))


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("colliding", [False, True])
def test_sums_and_codes_follow_the_names(columns, colliding, monkeypatch):
    if colliding:
        monkeypatch.setattr("linfit.summary.levels.mixed", lambda words: words % np.uint64(7))
    random = np.random.default_rng(columns)
    names = AWKWARD + [str(number) for number in range(100, 100 if colliding else 900)]
    expected = defaultdict(float)
    parts = []
    for rows in (1, 150, 3, 40, 200, 90):
        factor, levels = chunk(random, names, columns, rows)
        matrix = random.integers(100, size=(rows, 2)).astype(float)
        parts.append(LevelSums.of(factor, matrix))
        for level, row in zip(levels, matrix, strict=True):
            expected[level] = expected[level] + row
    later = pickle.loads(pickle.dumps(reduce(LevelSums.merge, parts[3:])))  # noqa: S301
    total = reduce(LevelSums.merge, [*parts[:3], later])

    listed = list(zip(*total.index.names(), strict=True))
    assert sorted(listed) == sorted(expected)
    assert np.array_equal(total.sums, [expected[level] for level in listed])
    code = {level: place for place, level in enumerate(listed)}
    factor, levels = chunk(random, [*names, "new"], columns, 300)
    for index in (total.index, LevelIndex.from_names(total.index.names())):
        assert index.codes(factor).tolist() == [code.get(level, UNSEEN) for level in levels]


def test_no_rows_and_no_levels():
    some = [Levels.of(np.array([1, 0], np.int32), ["a", "b"])]
    none = [some[0].take(slice(0))]
    assert LevelIndex.of(some)[0].codes(none).tolist() == []
    assert LevelIndex.of(none)[0].codes(some).tolist() == [UNSEEN, UNSEEN]
    total = LevelSums.of(none, np.zeros((0, 1))).merge(LevelSums.of(some, np.array([[1.0], [2.0]])))
    assert dict(zip(total.index.names()[0], total.sums[:, 0], strict=True)) == {"a": 2, "b": 1}
