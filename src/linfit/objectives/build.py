"""Make the problem that suits a loss."""

from collections.abc import Sequence

from linfit.objectives.constraints import Constraint
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.losses.base import Loss, RobustLoss
from linfit.objectives.losses.likelihood_loss import LikelihoodLoss
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.objectives.robust import RobustProblem
from linfit.objectives.row_quadratic import RowQuadraticProblem
from linfit.summary.summary import Summary


def problem_for(
    loss: Loss,
    summary: Summary,
    intercept: bool,
    penalty: Penalty | None = None,
    constraints: Sequence[Constraint] = (),
    textbook: bool = False,
    singular: bool = False,
    on_rows: bool = False,
) -> Problem:
    """`singular` says that dependent columns were kept, and `on_rows` that even least squares gradients need a pass.

    A problem whose `on_rows` is true must still be given its rows.
    """
    if isinstance(loss, LikelihoodLoss):
        return LikelihoodProblem(loss, summary, intercept, penalty, constraints, textbook, singular)
    if isinstance(loss, RobustLoss):
        return RobustProblem(summary, intercept, loss)
    kind = RowQuadraticProblem if on_rows else QuadraticProblem
    return kind(summary, intercept, penalty, constraints, textbook, singular)
