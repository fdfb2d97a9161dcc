"""An objective over two of its coefficients, for contour plots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.losses import Loss, is_likelihood
from linfit.objectives.problem import Problem
from linfit.objectives.robust_losses import RobustLoss
from linfit.objectives.rows import Rows

MOST_ROWS = 2000  # on which a loss on rows is evaluated


@dataclass(frozen=True, eq=False)
class Surface:
    """The objective on a plane through its minimum. A position on it is a pair: the last two coordinates of w.

    With two coefficients the plane is all there is. With two slopes and an intercept, the intercept moves as it
    does best near the minimum. Methods take an array of positions, with a row for each.
    """

    problem: Problem
    names: Sequence[str]  # of the two coefficients
    minimum: Floats  # w
    plane: Floats  # how w changes with each coordinate of a position
    sample: "_RowSample | None"  # of a loss on rows

    @staticmethod
    def suits(problem: Problem) -> bool:
        return problem.size == 2 or (problem.size == 3 and problem.intercept)

    @classmethod
    def of(cls, problem: Problem, labels: Sequence[str], minimum: Floats) -> "Surface":
        """Of a problem that it `suits`, whose rows can still be read."""
        plane = np.eye(problem.size)[:, -2:]
        if problem.size == 3:
            factor = problem.expansion(minimum).factor if problem.loss.smooth else problem.matrix
            plane[0] = -(factor[:, 0] @ factor[:, 1:]) / (factor[:, 0] @ factor[:, 0])
        sample = _RowSample.of(problem, minimum) if problem.loss.rowwise else None
        return cls(problem, labels[-2:], minimum, plane, sample)

    @property
    def best(self) -> Floats:
        return self.minimum[-2:]

    @property
    def is_sampled(self) -> bool:
        return self.sample is not None and len(self.sample.rows) < self.problem.summary.count

    @property
    def unpenalised_best(self) -> Floats | None:
        """Where the loss alone is least, with no constraint. It is known only for a quadratic with one minimum."""
        columns = self.problem.matrix @ self.plane
        if self.problem.loss.rowwise or np.linalg.matrix_rank(columns, 1e-7 * lengths(columns).min()) < 2:
            return None
        found: Floats = self.best - np.linalg.lstsq(columns, self.problem.residual(self.minimum))[0]
        return found

    def points(self, positions: Floats) -> Floats:
        result: Floats = self.minimum + (positions - self.best) @ self.plane.T
        return result

    def loss(self, positions: Floats) -> Floats:
        points = self.points(positions)
        if self.sample is not None:
            return np.array([self.sample.mean_loss(w) for w in points])
        result: Floats = ((points @ self.problem.matrix.T - self.problem.target) ** 2).sum(axis=1) / 2
        return result

    def penalty(self, positions: Floats) -> Floats:
        points = self.points(positions)
        result: Floats = points**2 @ self.problem.ridge / 2 + np.abs(points) @ self.problem.lasso
        return result

    def objective(self, positions: Floats) -> Floats:
        return self.loss(positions) + self.penalty(positions)

    def slacks(self, positions: Floats) -> Floats:
        """A column for each row of the problem's region: the distance inside its edge, or minus that outside."""
        region = self.problem.region
        result: Floats = (self.points(positions) @ region.rows.T - region.floors) / lengths(region.rows, axis=1)
        return result


@dataclass(frozen=True, eq=False)
class _RowSample:
    """Evenly spaced rows. A `tilt` gives their mean loss the gradient of all rows at the minimum, so that it stays."""

    loss: Loss
    row_loss: Loss  # with Huber's scale held as it is at the minimum
    rows: Rows
    tilt: Floats

    @classmethod
    def of(cls, problem: Problem, minimum: Floats) -> "_RowSample":
        stride = math.ceil(problem.summary.count / MOST_ROWS)
        table = problem.reduce(_EveryNth(stride))
        size = problem.size
        rows = Rows(table, size, table[:, size], table[:, size + 1], table[:, size + 2])
        row_loss = problem.loss_at(minimum)
        tilt = np.zeros(size)
        if stride > 1:
            own = (rows.weights * row_loss.derivative(rows.predictor(minimum), rows.y)) @ rows.x / len(rows)
            tilt = problem.gradient(minimum) - problem.ridge * minimum - own
        return cls(problem.loss, row_loss, rows, tilt)

    def mean_loss(self, w: Floats) -> float:
        rows = self.rows
        predictor = rows.predictor(w)
        if is_likelihood(self.loss):
            total = float(rows.weights @ self.loss.at(predictor, rows.y).deviance) / 2
        else:
            assert isinstance(self.loss, RobustLoss)
            total = self.loss.dual_value(-self.row_loss.derivative(predictor, rows.y), rows.y - predictor)
        return total / len(rows) + float(self.tilt @ w)


@dataclass(frozen=True)
class _EveryNth:
    stride: int

    def map(self, rows: Rows) -> Floats:
        kept = rows[:: self.stride]
        return np.column_stack([kept.x, kept.y, kept.weights, kept.offset])

    def merge(self, first: Floats, second: Floats) -> Floats:
        return np.vstack([first, second])
