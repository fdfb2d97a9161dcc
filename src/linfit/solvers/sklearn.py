"""scikit-learn's estimators, with linfit's penalties and weights converted exactly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from linfit.errors import listed
from linfit.extras import require
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag
from linfit.solvers._outside import OutsideSolver, Task, task_of
from linfit.solvers._solution import Judged
from linfit.solvers._solver import Convergence, Unsupported

_OF_RIDGE = ("cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga")
_OF_GLM = ("lbfgs", "newton-cholesky")
_OF_LOGISTIC = (*_OF_GLM, "newton-cg", "sag", "saga", "liblinear")
_OF_QUANTILE = ("highs", "highs-ds", "highs-ipm")
_SOLVERS = tuple(dict.fromkeys(["lstsq", "cd", "sgd", *_OF_RIDGE, *_OF_LOGISTIC, *_OF_QUANTILE]))
_BY_EPOCHS = ("cd", "sgd", "sag", "saga")
_NO_TOLERANCE = 1e-300  # some estimators refuse 0


@dataclass(frozen=True)
class ScikitLearn(OutsideSolver):
    rule = "the estimator of sklearn.linear_model that has this objective"
    accepts = frozenset(
        {"squared", "logistic", "poisson", "gamma", "absolute", "quantile", "ridge", "lasso", "bounds", "offset"}
    )

    solver: Annotated[str | None, Flag("Solver", "Default: the estimator's own.", choices=_SOLVERS)] = None
    precompute: bool = False  # whether cd works on XᵀX

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUBLINEAR if self.solver == "sgd" else super().convergence

    def runs(self, problem: Problem, start: Floats, seed: int, most: int, finish_gap: float) -> Iterator[Judged]:
        """HiGHS takes no budget, so it runs once to its end, and counts its own iterations."""
        if problem.loss.smooth:
            yield from super().runs(problem, start, seed, most, finish_gap)
        else:
            fitted = self._fitted(task_of(problem, np.ones(problem.size - problem.intercept), seed), most)
            yield self.judged(problem, start, seed, max(fitted.n_iter_, 1))

    def prepare(self, problem: Problem) -> None:
        require("sklearn.linear_model", "sklearn", "the solver sklearn")

    def passes(self, task: Task, budget: int) -> float:
        return budget if self._solver(task) in _BY_EPOCHS and not self.precompute else math.nan

    def solve(self, task: Task, budget: int) -> tuple[float, Floats]:
        fitted = self._fitted(task, budget)
        return fitted.intercept_, fitted.coef_

    def _fitted(self, task: Task, budget: int) -> Any:
        x, y, weights = _rows(task)
        estimator = self._estimator(task, float(weights.sum()))
        wanted: dict[str, Any] = {"fit_intercept": task.intercept, "max_iter": budget, "random_state": task.seed}
        wanted["tol"] = None if self.solver == "sgd" else _NO_TOLERANCE
        estimator.set_params(**{key: value for key, value in wanted.items() if key in estimator.get_params()})
        return estimator.fit(x, y, sample_weight=None if (weights == 1).all() else weights)

    def _solver(self, task: Task) -> str:
        able = _able(task)
        if self.solver not in (None, *able):
            raise Unsupported(f"its solvers for this objective are {listed(able)}")
        return self.solver or able[0]

    def _estimator(self, task: Task, weight: float) -> Any:
        """linfit divides the loss by the number of rows. Each estimator divides it by 1 or by the total weight."""
        from sklearn import linear_model as models

        solver = self._solver(task)
        ridge, lasso = task.ridge * len(task.y), task.lasso * len(task.y)
        total = ridge + lasso
        mixed: dict[str, Any] = {"alpha": total / weight, "l1_ratio": lasso / (total or 1)}
        positive = not task.lower.any()
        if solver == "sgd":
            mixed = {**mixed, "alpha": total / len(task.y) or 1e-4, "penalty": "elasticnet" if total else None}
            return models.SGDRegressor(**mixed)
        if solver == "cd":
            return models.ElasticNet(**mixed, positive=positive, precompute=self.precompute)
        if solver == "lstsq":
            return models.LinearRegression(positive=positive)
        if solver in _OF_QUANTILE:
            return models.QuantileRegressor(quantile=task.shape, alpha=0, solver=solver)
        if task.loss == "logistic":
            return models.LogisticRegression(
                C=1 / total if total else math.inf, l1_ratio=mixed["l1_ratio"], solver=solver
            )
        if solver in _OF_GLM:
            power = {"squared": 0, "poisson": 1, "gamma": 2}[task.loss]
            return models.TweedieRegressor(power=power, alpha=ridge / weight, solver=solver)
        return models.Ridge(alpha=ridge, solver=solver)


def _able(task: Task) -> tuple[str, ...]:
    """The solvers that minimise exactly this objective, the usual one first."""
    if np.isfinite([task.lower, task.upper]).any():
        if task.loss != "squared" or task.lower.any() or np.isfinite(task.upper).any():
            raise Unsupported("its only bounds are those of --nonnegative, under squared loss")
        return ("cd",) if task.ridge or task.lasso else ("lstsq", "cd")
    if task.loss == "squared":
        return ("cd", "sgd") if task.lasso else (*([] if task.ridge else ["lstsq"]), *_OF_RIDGE, *_OF_GLM, "cd", "sgd")
    if task.loss == "logistic":
        if task.offset is not None:
            raise Unsupported("its logistic regression takes no offset")
        able = ("saga", "liblinear") if task.lasso else _OF_LOGISTIC
        # liblinear penalises the intercept, and takes exactly one penalty.
        return able if not task.intercept and bool(task.ridge) != bool(task.lasso) else able[:-1]
    if task.loss in ("absolute", "quantile"):
        return _OF_QUANTILE
    if task.lasso:
        raise Unsupported(f"it has no lasso under {task.loss} loss")
    return _OF_GLM


def _rows(task: Task) -> tuple[Floats, Floats, Floats]:
    """With the same loss, but without an offset or shares, which scikit-learn does not take."""
    x, y, weights = task.x, task.y, task.weights
    if task.loss == "logistic" and ((y > 0) & (y < 1)).any():
        return np.vstack([x, x]), np.repeat([1.0, 0.0], len(y)), np.append(weights * y, weights * (1 - y))
    if task.offset is None or task.loss == "logistic":
        return x, y, weights
    exposure = np.exp(task.offset)
    return x, y / exposure, weights * exposure if task.loss == "poisson" else weights
