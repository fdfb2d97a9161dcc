"""What a likelihood fit needs: its rows before its penalty, and an estimate that exists."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linfit.design.blocks import Block
from linfit.design.design import effect_of
from linfit.errors import DataError, Separation, listed, quoted
from linfit.estimation.estimate import Estimate
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.terms import KeptTerms
from linfit.estimation.tuning import Tuning, check_folds, validate, with_lasso_share
from linfit.numerics.linalg import Floats
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.likelihood_loss import LikelihoodLoss, RowLosses
from linfit.objectives.losses import is_likelihood
from linfit.objectives.problem import NoMinimum
from linfit.objectives.separation import separation
from linfit.options.objective import PENALTIES, ObjectiveOptions
from linfit.reading.source import Progress
from linfit.solvers._solution import Solution

_ROUNDING = 1e-11
_PROVISIONAL = 1e-8  # a penalty that is yet to be chosen


@dataclass(frozen=True, kw_only=True)
class LikelihoodEstimate(Estimate):
    """The working weights are the rows' information."""

    loss: LikelihoodLoss
    pearson: float  # χ²

    @property
    def sigma(self) -> float:
        """The root of the dispersion, if the family has one."""
        return math.sqrt(self.pearson / self.df) if self.loss.family.dispersed and self.df > 0 else math.nan

    def taken_out(self, block: Block) -> float:
        return 0.0

    def deviance_residuals(self, block: Block) -> Floats:
        losses = self._losses(block)
        result: Floats = -np.sign(losses.derivative) * np.sqrt(block.own_weights * losses.deviance)
        return result

    def fitted(self, block: Block) -> Floats:
        return self.loss.inverse_link(self._linear(block))

    def working_weights(self, block: Block) -> Floats:
        return block.weights * self._losses(block).information

    def row_scores(self, block: Block) -> Floats:
        return -block.weights * self._losses(block).derivative

    def pearson_residuals(self, block: Block, residual: Floats) -> Floats:
        result: Floats = np.sqrt(block.own_weights) * self._losses(block).pearson
        return result / (self.sigma or math.nan) if self.loss.family.dispersed else result

    def _losses(self, block: Block) -> RowLosses:
        return self.loss.at(self._linear(block), block.y)

    def _linear(self, block: Block) -> Floats:
        return self.predictor(block.x) + (0 if block.offset is None else block.offset)


def provisional(problem: GroupProblem, options: ObjectiveOptions) -> GroupProblem:
    """The problem for which rows are encoded. It refuses a target that is at one end of its range throughout."""
    loss = problem.loss
    assert is_likelihood(loss)
    summary = problem.terms.summary
    if float(summary.mean[-1]) in loss.family.mean_range and not summary.factor[:, -1].any():
        name = quoted(problem.terms.data.design.response.name)
        lacking = "both classes" if loss.family.two_classes else "some count above 0"
        raise DataError(
            f"the target {name} is of one kind only in all {summary.count:,} used rows. It takes {lacking} to fit."
        )
    if options.validated:
        check_folds(problem, options)
    for name in PENALTIES:
        if isinstance(options.strength(name), str):
            problem = replace(problem, penalty=problem.penalty.with_strength(name, _PROVISIONAL))
    return problem


def tune(
    group: GroupProblem, problem: LikelihoodProblem, options: ObjectiveOptions, shaped: bool, progress: Progress
) -> tuple[Tuning, LikelihoodProblem]:
    """Estimate the family's shape unless it is `shaped` already, and cross-validate if that is asked for.

    The folds hold the shape. So a penalty is chosen twice: at the shape with no slopes, and then at that of its fit.
    """
    shaped = shaped or problem.loss.family.shape is None
    try:
        if share := options.lasso_share:
            from linfit.estimation.row_paths import largest_lasso

            group = with_lasso_share(group, share, partial(largest_lasso, problem, shaped))
            problem = problem.with_penalty(group.penalty, problem.summary)
        tuning = Tuning(group)
        if shaped:
            return _validated(tuning, problem, options, progress)
        if options.tuned:
            _, problem = _validated(tuning, problem.with_best_shape(np.zeros(problem.size)), options, progress)
        tuning, problem = _validated(tuning, problem.with_best_shape(), options, progress)
        problem = problem.with_best_shape() if options.tuned else problem
    except NoMinimum:
        check_exists(group.terms, problem)
        raise DataError("the fit to all rows found no minimum. Add --ridge.") from None
    return replace(tuning, problem=replace(tuning.problem, loss=problem.loss)), problem


def _validated(
    tuning: Tuning, problem: LikelihoodProblem, options: ObjectiveOptions, progress: Progress
) -> tuple[Tuning, LikelihoodProblem]:
    if not options.validated:
        return tuning, problem
    from linfit.estimation.row_paths import RowPaths

    tuning = validate(tuning, RowPaths(problem, tuning.problem.terms.folds, progress), options)
    return tuning, problem.with_penalty(tuning.problem.penalty, problem.summary) if options.tuned else problem


def likelihood_estimate(terms: KeptTerms, problem: LikelihoodProblem, solution: Solution, plain: Estimate) -> Estimate:
    """It has a bread if it converged under no penalty or inequality."""
    check_exists(terms, problem)
    valid = solution.converged and problem.has_errors
    bread = problem.bread_at(solution.w) if valid else None
    return LikelihoodEstimate(
        **vars(replace(plain, bread=bread)), loss=problem.loss, pearson=problem.pearson_chi_squared(solution.w)
    )


def check_exists(terms: KeptTerms, problem: LikelihoodProblem) -> None:
    """Refuse separated data, whose likelihood rises for ever as some coefficients grow."""
    found = separation(problem)
    if found is None:
        return
    references, blameless = _reference_levels_at_fault(terms, problem.loss)
    alone = [*references, *(terms.names[column] for column in found.alone if column not in blameless)]
    together = [each for each in found.together if not blameless.issuperset(each)]
    causes = [listed(map(quoted, alone))] if alone else []
    causes += [f"a sum of {listed(quoted(terms.names[column]) for column in each)}" for each in together]
    cause = ", and from ".join(causes) or "the intercept"
    rows = "the class of some rows" if problem.loss.family.two_classes else "some counts of 0"
    remedy = "Penalise those terms too" if terms.shrunk else "Add a penalty, as in --ridge 1"
    raise Separation(
        f"no estimate exists (separation): {rows} can be told exactly from {cause}, "
        f"so the fit improves for ever as coefficients grow. {remedy}, or leave out those terms or rows."
    )


def _reference_levels_at_fault(terms: KeptTerms, loss: LikelihoodLoss) -> tuple[list[str], set[int]]:
    """Those whose targets are all at one end of their range, and the columns of their factors' other, mixed levels.

    A reference level has no term, so the search finds it as the sum of all the others.
    """
    summary = terms.summary
    shares = summary.mean[:-1]
    totals = shares * summary.mean[-1] + summary.factor[:, -1] @ summary.factor[:, :-1] / summary.weight

    def is_extreme(total: float, share: float) -> bool:
        return any(abs(total - end * share) <= _ROUNDING * summary.mean[-1] for end in loss.family.mean_range)

    names = []
    blameless: set[int] = set()
    for place, levels in terms.data.levels.items():
        own = {term[0][1]: column for column, term in enumerate(terms.terms) if effect_of(term) == (place,)}
        columns = list(own.values())
        if len(own) == len(levels) - 1 and is_extreme(
            summary.mean[-1] - totals[columns].sum(), 1 - shares[columns].sum()
        ):
            names += [terms.data.design.variables[place].label(level) for level in levels if level not in own]
            blameless.update(column for column in columns if not is_extreme(totals[column], shares[column]))
    return names, blameless
