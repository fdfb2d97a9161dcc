"""Make the loss that a name stands for, and the problem that suits it. Each kind is loaded only if it is used."""

from collections.abc import Sequence
from importlib import import_module

from linfit.objectives.constraints import Constraint
from linfit.objectives.losses import Loss, Squared, is_likelihood
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem, RowQuadraticProblem
from linfit.options.objective import LIKELIHOODS
from linfit.summary.summary import Summary


def loss_named(name: str, quantile: float | None = None) -> Loss:
    if name in LIKELIHOODS:
        from linfit.objectives import links
        from linfit.objectives.likelihood_loss import LikelihoodLoss

        family, link = LIKELIHOODS[name]
        kind = getattr(import_module(f"linfit.objectives.families.{family}"), family.capitalize())
        return LikelihoodLoss(name, kind(), getattr(links, link.capitalize())())
    if name == "squared":
        return Squared()
    from linfit.objectives import robust_losses

    kind = getattr(robust_losses, name.capitalize())
    loss: Loss = kind() if quantile is None else kind(quantile)
    return loss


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
    if is_likelihood(loss):
        from linfit.objectives.likelihood import LikelihoodProblem

        return LikelihoodProblem(loss, summary, intercept, penalty, constraints, textbook, singular)
    if loss.rowwise:
        from linfit.objectives.robust_losses import RobustLoss

        assert isinstance(loss, RobustLoss)
        from linfit.objectives.robust import RobustProblem

        return RobustProblem(summary, intercept, loss)
    kind = RowQuadraticProblem if on_rows else QuadraticProblem
    return kind(summary, intercept, penalty, constraints, textbook, singular)
