"""Least squares for a whole stack of groups at once, where there is nothing to say of them but their figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.summary.rank import DEPENDENT
from linfit.summary.scatter import stacked_triangles
from linfit.summary.stack import SummaryStack

# A group is left to the general steps well before it reaches a limit at which they would act.
_MARGIN = 2
_EXTREME = 1e50  # of a column's size or its inverse; the squares of products must stay in range


@dataclass(frozen=True)
class Limits:
    """Those past which a fit is refined, or gets a note."""

    condition: float  # of the Hessian on scaled columns
    inflation: float  # of a slope's variance
    unexplained: float  # the least share of the target's sum of squares


@dataclass(frozen=True)
class StackedFits:
    """Ordinary fits: of full rank, well conditioned, and with residuals. Each array's first axis is the group.

    A fit is centred[0] + (x − centre)·centred[1:], and σ²·bread·breadᵀ is its covariance, as in `Estimate`.
    """

    places: Integers  # of these groups in the stack that was given
    summaries: SummaryStack
    centre: Floats
    centred: Floats
    bread: Floats
    sse: Floats
    total: Floats  # the target's sum of squares, about its mean if there is an intercept
    scaled_eigenvalues: Floats  # of the Hessian on scaled columns, ascending

    @classmethod
    def of(cls, stack: SummaryStack, intercept: bool, limits: Limits) -> "StackedFits":
        """Of the ordinary groups in a stack. Each must have a term, and more rows than coefficients."""
        width = stack.mean.shape[1] - 1
        raw_lengths = np.linalg.norm(stack.about_zero(), axis=1)
        sizes = raw_lengths / np.sqrt(stack.weight)[:, None]
        factor = stack.factor if intercept else stacked_triangles(stack.about_zero())
        independent = np.abs(np.diagonal(factor, axis1=1, axis2=2)) > _MARGIN * DEPENDENT * raw_lengths
        moderate = _is_moderate(sizes) & _is_moderate(stack.weight)[:, None]
        places = np.flatnonzero((independent & moderate).all(axis=1) & ~_may_be_binary(stack))

        lengths = np.linalg.norm(factor[places], axis=1)
        scaled = factor[places] / lengths[:, None, :]
        upper = scaled[:, :-1, :-1]
        inverse = np.linalg.inv(upper)
        eigenvalues = np.linalg.eigvalsh(upper.mT @ upper)
        cancellation = np.einsum("gi,gij->gj", raw_lengths[places, :-1] / lengths[:, :-1], np.abs(inverse))
        ordinary = (
            (_MARGIN * cancellation.max(axis=1) < 1 / DEPENDENT)
            & (_MARGIN * np.square(inverse).sum(axis=2).max(axis=1) < limits.inflation)
            & (_MARGIN * eigenvalues[:, -1] < limits.condition * eigenvalues[:, 0])
            & (scaled[:, -1, -1] ** 2 > _MARGIN * limits.unexplained)
        )

        places = places[ordinary]
        stack = stack.take(places)
        factor = factor[places]
        slopes = np.linalg.solve(factor[:, :-1, :-1], factor[:, :-1, -1:])[:, :, 0] + 0.0  # adding zero turns −0 into 0
        origin = stack.mean if intercept else np.zeros_like(stack.mean)
        bread = np.zeros((len(places), 1 + width, intercept + width))
        bread[:, 1:, int(intercept) :] = inverse[ordinary] / lengths[ordinary, :-1, None]
        if intercept:
            bread[:, 0, 0] = 1 / np.sqrt(stack.weight)
        return cls(
            places=places,
            summaries=stack,
            centre=origin[:, :-1],
            centred=np.column_stack([origin[:, -1], slopes]),
            bread=bread,
            sse=factor[:, -1, -1] ** 2,
            total=lengths[ordinary, -1] ** 2,
            scaled_eigenvalues=eigenvalues[ordinary],
        )

    @property
    def parameters(self) -> int:
        return int(self.bread.shape[2])

    @property
    def intercept(self) -> bool:
        return bool(self.parameters == self.centred.shape[1])

    @cached_property
    def df(self) -> Integers:
        return self.summaries.count - self.parameters

    @cached_property
    def gap(self) -> Floats:
        """(SSE of the slopes − least SSE)/least SSE."""
        factor = self.summaries.factor if self.intercept else stacked_triangles(self.summaries.about_zero())
        misfit = np.einsum("gij,gj->gi", factor[:, :-1, :-1], self.centred[:, 1:]) - factor[:, :-1, -1]
        gap: Floats = np.square(misfit).sum(axis=1) / self.sse
        return gap

    @cached_property
    def sigma(self) -> Floats:
        return np.sqrt(self.sse / self.df)


def _may_be_binary(stack: SummaryStack) -> Mask:
    """A target of zeros and ones, which gets a note, has the variance m(1 − m) for its mean m."""
    mean = stack.mean[:, -1]
    variance = np.square(stack.factor[:, :, -1]).sum(axis=1) / stack.weight
    binary: Mask = np.isclose(variance, mean * (1 - mean), rtol=1e-9, atol=0)
    return binary


def _is_moderate(values: Floats) -> Mask:
    return (values > 1 / _EXTREME) & (values < _EXTREME)
