"""Small awkward problems for the robust losses: ties, exact fits, few rows, weights, factors and gross outliers."""

from typing import NamedTuple

import numpy as np


class Awkward(NamedTuple):
    x: np.ndarray  # of full rank with the intercept, which it leaves out
    y: np.ndarray
    weights: np.ndarray
    intercept: bool

    @property
    def design(self):
        return np.column_stack([np.ones(len(self.y)), self.x]) if self.intercept else self.x


def awkward(seed):
    random = np.random.default_rng(seed)
    while True:
        found = _draw(random)
        if 0 < found.design.shape[1] == np.linalg.matrix_rank(found.design):
            return found


def _draw(random):
    count = random.choice([3, 4, 5, 6, 6, 7, 8, 10, 15, 40])
    plain = (2 * random.normal(size=(count, random.integers(3)))).round(random.choice([0, 1, 6]))
    levels = random.choice([1, 1, 2, 3, 5])
    dummies = np.eye(levels)[random.integers(levels, size=count), 1:]
    x = np.column_stack([plain, dummies])
    noisy = random.random(count) < random.choice([0, 0.3, 0.5, 1, 1, 1])
    y = x @ random.integers(-2, 3, x.shape[1]) + random.integers(3) + noisy * random.standard_t(2, count)
    y = y.round(random.choice([0, 1, 12]))
    if random.random() < 0.3:
        y[random.integers(count)] = random.choice([1e3, -1e6, 1e9, 1e15])
    if random.random() < 0.2:
        x[:, : plain.shape[1]] += 2000
    kinds = [np.ones(count), np.ones(count), random.integers(1, 4, count) * 1.0, 10 ** random.uniform(-3, 3, count)]
    return Awkward(x, y, kinds[random.integers(4)], bool(random.random() < 0.85))
