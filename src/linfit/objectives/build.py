"""Make the problem that suits a loss."""

from collections.abc import Sequence

from linfit.objectives.constraints import Constraint
from linfit.objectives.losses.base import Loss, RobustLoss
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.objectives.robust import RobustProblem
from linfit.summary.summary import Summary


def problem_for(
    loss: Loss,
    summary: Summary,
    intercept: bool,
    penalty: Penalty | None = None,
    constraints: Sequence[Constraint] = (),
    textbook: bool = False,
    singular: bool = False,
) -> Problem:
    """`singular` says that dependent columns were kept. A row-wise problem must still be given its rows."""
    if isinstance(loss, RobustLoss):
        return RobustProblem(summary, intercept, loss)
    return QuadraticProblem(summary, intercept, penalty, constraints, textbook, singular)
