"""Problems made straight from arrays, and seeded data for them."""

import pickle
from functools import reduce

import numpy as np

from linfit.design.blocks import Block
from linfit.numerics.linalg import triangle
from linfit.objectives.build import loss_named, problem_for
from linfit.objectives.row_store import SpillStore
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Stopping, drive
from linfit.summary.summary import Summary


def summary_of(x, y, weights):
    rows = np.column_stack([x, y])
    mean = np.average(rows, 0, weights)
    factor = triangle((rows - mean) * np.sqrt(weights)[:, None])
    return Summary(len(y), float(weights.sum()), float(np.log(weights).sum()), mean, factor)


def make(loss, x, y, weights=None, offset=None, folds=None, intercept=True, memory=1 << 30, remote=False, **options):
    """With `remote`, every pass is pickled and run on three blocks, and no rows are stored."""
    x = np.asarray(x, float).reshape(len(y), -1)
    y = np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else weights
    loss = loss_named(loss) if isinstance(loss, str) else loss
    problem = problem_for(loss, summary_of(x, y, weights), intercept, **options)
    blocks = [
        Block(
            x[rows],
            y[rows],
            weights[rows],
            (0, 0),
            rows,
            offset=None if offset is None else offset[rows],
            folds=None if folds is None else folds[rows],
        )
        for rows in np.array_split(np.arange(len(y)), 3)
        if len(rows)
    ]
    if remote:
        problem.take_reducer(lambda job: reduce(job.merge, map(pickle.loads(pickle.dumps(job)).map, blocks)))  # noqa: S301
        return problem
    store = problem.new_store(SpillStore(memory), threads=2)
    for block in blocks:
        store.append(problem.encode(block))
    store.seal()
    problem.take_rows(store)
    return problem


def solve(problem, solver="newton", start=None, kept_steps=0, **stopping):
    solver = registry.build(solver, {})[1] if isinstance(solver, str) else solver
    start = problem.proximal(np.zeros(problem.size), 0) if start is None else start
    return drive(problem, solver, Stopping(**stopping), start, kept_steps=kept_steps)


def coefficients(problem, w):
    """The intercept, then the slopes, in the columns' own units."""
    centred = problem.coordinates.centred(w)
    return np.append(centred[0] - problem.coordinates.centre @ centred[1:], centred[1:])


def sample(loss, seed=0, count=200, width=3):
    """Correlated columns of mixed scale, a target that suits the loss, and weights."""
    random = np.random.default_rng(seed)
    plain = random.normal(size=(count, width)) + 0.6 * random.normal(size=(count, 1))
    x = (plain + random.uniform(-3, 3, width)) * 10 ** random.uniform(-2, 3, width)
    predictor = plain @ np.resize([0.8, -0.5, 0.0], width) + random.uniform(-1, 1)
    if loss in ("logistic", "probit"):
        y = (random.logistic(size=count) < predictor).astype(float)
    elif loss == "gamma":
        y = np.exp(predictor + 1) * random.gamma(3, 1 / 3, count)
    elif loss in ("poisson", "negbin"):
        y = random.poisson(np.exp(predictor + 1)).astype(float)
    else:
        y = predictor + random.standard_t(3, count)
    return x, y, random.integers(1, 4, count).astype(float)
