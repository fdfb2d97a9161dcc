"""An objective over two of its coefficients, or along one, for pictures."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.estimation.terms import KeptTerms
from linfit.inference.runs import coefficients_at
from linfit.inference.shrinkage import objective
from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.losses import Loss, is_likelihood
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.objectives.robust_losses import RobustLoss
from linfit.objectives.rows import Rows
from linfit.solvers._solution import SMALL_MODEL
from linfit.summary.rank import Dependence

MOST_ROWS = 2000  # on which a loss on rows is evaluated
_SLICE_POINTS = 61
_SLICE_REACH = 2.0  # times the coefficient's size
_FADED = 4.5  # the fall in log-likelihood at three standard errors
_FARTHEST = 10.0  # in a solver's coordinates
_MOST_SHORTENINGS = 100


@dataclass(frozen=True, eq=False)
class Surface:
    """The objective on a plane through its minimum. A position on it is a pair: the last two coordinates of w.

    With two coefficients the plane is all there is. With two slopes and an intercept, the intercept moves as it
    does best near the minimum. A `Valley` has other positions. Methods take an array of positions, with a row for each.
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
            factor = _factor(problem, minimum)
            plane[0] = -(factor[:, 0] @ factor[:, 1:]) / (factor[:, 0] @ factor[:, 0])
        return cls(problem, labels[-2:], minimum, plane, _RowSample.of(problem, minimum))

    @classmethod
    def under_paths(cls, problem: Problem, terms: KeptTerms, minimum: Floats) -> "Surface | None":
        """On which to draw solvers' ways, if the problem has one."""
        if dependence := Valley.dependence(problem, terms):
            return Valley.along(problem, terms, minimum, dependence)
        return cls.of(problem, terms.labels, minimum) if cls.suits(problem) else None

    def positions(self, points: Floats) -> Floats:
        return points[..., -2:]

    @property
    def best(self) -> Floats:
        return self.positions(self.minimum)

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
        return self._loss(self.points(positions))

    def value(self, points: Floats) -> Floats:
        """The objective at points w, which need not lie on the plane."""
        return self._loss(points) + self._penalty(points)

    def _loss(self, points: Floats) -> Floats:
        if self.sample is not None:
            return np.array([self.sample.mean_loss(w) for w in points])
        result: Floats = ((points @ self.problem.matrix.T - self.problem.target) ** 2).sum(axis=1) / 2
        return result

    def penalty(self, positions: Floats) -> Floats:
        return self._penalty(self.points(positions))

    def _penalty(self, points: Floats) -> Floats:
        result: Floats = points**2 @ self.problem.ridge / 2 + np.abs(points) @ self.problem.lasso
        return result

    def objective(self, positions: Floats) -> Floats:
        return self.value(self.points(positions))

    def slacks(self, positions: Floats) -> Floats:
        """A column for each row of the problem's region: the distance inside its edge, or minus that outside."""
        region = self.problem.region
        result: Floats = (self.points(positions) @ region.rows.T - region.floors) / lengths(region.rows, axis=1)
        return result


@dataclass(frozen=True, eq=False)
class Valley(Surface):
    """Over a term that was dropped as dependent, and one that it depends on. All others move as they do best.

    Solvers hold the dropped term at zero. The objective depends only on the first coordinate + `trade` × the second.
    """

    kept: int  # the place in w of the first coordinate
    trade: float

    @staticmethod
    def dependence(problem: Problem, terms: KeptTerms) -> Dependence | None:
        free = not (terms.shrunk or problem.constraints) and problem.size <= SMALL_MODEL
        return next((each for each in terms.removed if each.others and free), None)

    @classmethod
    def along(cls, problem: Problem, terms: KeptTerms, minimum: Floats, dependence: Dependence) -> "Valley":
        whole, other = terms.data.summary, dependence.others[0]
        sizes = lengths(whole.factor if problem.intercept else whole.about(0 * whole.mean))
        trade = dependence.weights[0] * (1 if problem.textbook else sizes[other] / sizes[dependence.column])
        kept = problem.intercept + terms.kept.index(other)
        move = best_move(problem, minimum, np.eye(problem.size)[kept])
        names = [terms.data.names[column] for column in (other, dependence.column)]
        plane = np.outer(move, [1, trade])
        return cls(problem, names, minimum, plane, _RowSample.of(problem, minimum), kept, float(trade))

    def positions(self, points: Floats) -> Floats:
        found: Floats = points[..., self.kept, None] * np.array([1.0, 0.0])
        return found


def _factor(problem: Problem, minimum: Floats) -> Floats:
    """Of the Hessian. A loss with kinks has none, so that of least squares stands in."""
    return problem.expansion(minimum).factor if problem.loss.smooth else problem.matrix


def best_move(problem: Problem, minimum: Floats, form: Floats) -> Floats:
    """The move of w that adds 1 to form·w at the least cost to the objective."""
    root = np.linalg.pinv(_factor(problem, minimum))
    move: Floats = root @ (form @ root)
    return move / float(form @ move)


@dataclass(frozen=True, eq=False)
class Slice:
    """Figures along a line through the minimum, which is its middle point. x is the first slope, as reported."""

    name: str
    x: Floats
    objective: Floats  # in the data's units
    derivative: Floats  # of the objective by x
    loss: Floats  # summed over the rows
    log_likelihood: Floats

    @classmethod
    def of(cls, problem: Problem, terms: KeptTerms, minimum: Floats, profiled: bool) -> "Slice":
        """If `profiled`, the others move as they do best, until the likelihood has died away. If not, they stay."""
        place = min(int(problem.intercept), problem.size - 1)
        if isinstance(problem, RobustProblem) and problem.loss.smooth:  # Huber's scale would follow the residuals
            problem = copy.copy(problem)
            problem.hold_scale(minimum)

        def coefficient(w: Floats) -> float:
            return float(coefficients_at(terms, problem.coordinates, w)[place])

        move = np.eye(1, problem.size, place)[0] * _SLICE_REACH * max(abs(minimum[place]), 0.5)
        if profiled:
            form = np.array([coefficient(minimum + each) for each in np.eye(problem.size)]) - coefficient(minimum)
            move = best_move(problem, minimum, form)
            move *= _FARTHEST / np.abs(move).max()
            for _ in range(_MOST_SHORTENINGS):
                if problem.log_likelihood(minimum + move / 1.3) > problem.log_likelihood(minimum) - _FADED:
                    break
                move /= 1.3
        points = minimum + np.outer(np.linspace(-1, 1, _SLICE_POINTS), move)
        span = coefficient(minimum + move) - coefficient(minimum)
        per_value = _objective_unit(problem)

        def figures(w: Floats) -> list[float]:
            derivative = per_value * float((problem.gradient(w) + problem.lasso * np.sign(w)) @ move) / span
            return [coefficient(w), objective(problem, w), derivative, problem.total_loss(w), problem.log_likelihood(w)]

        return cls(terms.labels[place], *np.array(list(map(figures, points))).T)


def _objective_unit(problem: Problem) -> float:
    """The change in the reported objective for each unit of a solver's."""
    if isinstance(problem, RobustProblem):
        loss = problem.loss
        unit = problem.residual_unit**loss.degree * loss.reported_multiple
        return float(unit * problem.summary.count / problem.summary.weight)
    return problem.coordinates.target_scale**2


@dataclass(frozen=True, eq=False)
class _RowSample:
    """Evenly spaced rows. A `tilt` gives their mean loss the gradient of all rows at the minimum, so that it stays."""

    loss: Loss
    row_loss: Loss  # with Huber's scale held as it is at the minimum
    rows: Rows
    tilt: Floats

    @classmethod
    def of(cls, problem: Problem, minimum: Floats) -> "_RowSample | None":
        """None for a quadratic, which needs no rows."""
        if not problem.loss.rowwise:
            return None
        stride = math.ceil(problem.summary.count / MOST_ROWS)
        table = problem.reduce(_EveryNth(stride))
        size = problem.size
        rows = Rows(table, size, table[:, size], table[:, size + 1], table[:, size + 2])
        row_loss = problem.loss_at(minimum)
        tilt = np.zeros(size)
        if stride > 1:
            own = rows.moment(rows.weights * row_loss.derivative(rows.predictor(minimum), rows.y)) / len(rows)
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
