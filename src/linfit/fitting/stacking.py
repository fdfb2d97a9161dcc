"""Fit the ordinary groups of a least squares --by as stacks, with the group as a leading axis.

Python's work for each group would cost a hundred times its arithmetic. A stack's summary is solved here, and its errors
and statistics come from the functions that serve a single fit. A group that might need a note is fitted on its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from time import perf_counter
from typing import Any

import numpy as np

from linfit.design.blocks import Block
from linfit.design.design import INTERCEPT, Design, Term
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import Selection
from linfit.estimation import refinement
from linfit.estimation.estimate import Estimate
from linfit.estimation.terms import Basis
from linfit.fitting.result import FitResult, SolverResult, description
from linfit.inference import coefficients, goodness
from linfit.inference.coefficients import Coefficient
from linfit.inference.curvature import Curvature, raw_rows
from linfit.inference.predictor import Predictor
from linfit.inference.runs import RunSummary
from linfit.inference.sandwich import Heteroskedastic, adjusted_scores
from linfit.inference.wald import Covariance, Estimates, Uncertainty
from linfit.numerics.linalg import Mask, back_substitute, diagonal, inverse, lengths, stable_order, triangle
from linfit.numerics.spectrum import Spectrum
from linfit.numerics.stacks import take
from linfit.options.fit_options import FitOptions
from linfit.options.reading import Reading
from linfit.reading.threads import in_order
from linfit.solvers._solution import Status
from linfit.summary.dataset import Dataset
from linfit.summary.extents import GroupExtent
from linfit.summary.levels import UNSEEN, LevelIndex, LevelSums
from linfit.summary.rank import DEPENDENT
from linfit.summary.summary import Summary

_SERVED = {
    *(each.name for each in fields(Reading)),
    *("target", "features", "exclude", "categorical", "reference", "poly", "formula", "weights", "no_intercept"),
    *("where", "let", "by", "level", "memory", "se"),
}
STACK_CELLS = 1 << 17
_MOST_TERMS = 60  # beyond this, a group's arithmetic outweighs Python's work
_MOST_SANDWICH_TERMS = 15  # the same where each row takes its group's bread
_MARGIN = 2  # by which an ordinary group is clear of each limit at which a fit is refined, or gets a note
_EXTREME = 1e50  # of a column's size or its inverse; the squares of products must stay in range
_LEAST_MEAT = 1e-3  # of the meat's root, as a share of its classical size


@dataclass(frozen=True, eq=False)
class Stack:
    """Fits of full rank that are well conditioned and leave residuals."""

    design: Design
    terms: list[Term]
    options: FitOptions
    extent: GroupExtent
    solved: "_Solved"
    covariance: Covariance
    seconds: float  # for each

    @cached_property
    def coefficients(self) -> dict[str, Coefficient]:
        rows = [Coefficient(**vars(row)) for row in self._reported.table(self.options.level)]
        named = list(zip([INTERCEPT, *self.design.names(self.terms)], rows, strict=True))
        return dict(named if self.design.intercept else named[1:])

    @cached_property
    def result(self) -> FitResult:
        summary, estimate, intercept = self.solved.summary, self.solved.estimate, self.design.intercept
        statistics = goodness.of_least_squares(summary, estimate, intercept, estimate.centred[:, 1:], ordinary=True)
        if self.covariance.sandwich:
            statistics = goodness.with_wald_test(statistics, estimate, self.covariance)
        raw = triangle(raw_rows(summary, intercept))
        run = RunSummary(Status.CONVERGED, None, 1, 1, self.seconds, self.solved.gap, {})
        return FitResult(
            target=self.design.response.name,
            rows=self.extent.rows,
            dropped=[],
            notes=[],
            model=description(self.design, Uncertainty(self.covariance), self.options),
            coefficients=self.coefficients,
            statistics=statistics,
            curvature=Curvature.of(Spectrum.of(raw, inverse(raw)), self.solved.spectrum),
            solver=SolverResult("qr", run, textbook=False, refined=False, chosen=False),
        )

    @cached_property
    def predictor(self) -> Predictor:
        estimate, extent = self.solved.estimate, self.extent
        ranges = (-extent.extremes[:, 0], extent.extremes[:, 1])
        return Predictor(self.terms, estimate.centre, estimate.centred, self.covariance, extent.levels, *ranges, [])

    @property
    def _reported(self) -> Estimates:
        estimate = self.solved.estimate
        return Estimates(estimate.centred, self.covariance).mapped(Basis(estimate.centre).coefficients)


@dataclass(frozen=True, eq=False)
class _Solved:
    places: Any  # of these groups among those that were tried
    summary: Summary
    estimate: Estimate
    spectrum: Spectrum  # on scaled columns
    gap: Any


Members = dict[str, tuple[Stack, int]]  # by label: a group's stack, and its place there


def fit_in_stacks(dataset: Dataset, options: FitOptions) -> Members:
    design = dataset.design
    if not _is_served(design, options):
        return {}
    extents = dataset.found.extents
    terms = design.terms({place: list(levels) for place, levels in dataset.found.levels.items()})
    size = len(terms) + design.intercept
    complete = extents.complete(size).tolist()
    labels = [label for label in dataset.labels if complete[extents.codes[label]]]
    condition = refinement.tolerated_condition(refinement.cost(dataset.found.rows.used * size, len(labels)))
    if not condition or not 0 < len(terms) <= (_MOST_SANDWICH_TERMS if options.sandwich else _MOST_TERMS):
        return {}
    began = perf_counter()
    height = STACK_CELLS // (len(terms) + 1) ** 2

    @np.errstate(over="ignore", invalid="ignore")  # extreme groups are left to be fitted alone
    def solve_from(start: int) -> _Solved | None:
        found = _solve(dataset.found.stack(labels[start : start + height], terms), design.intercept, condition)
        return found and replace(found, places=found.places + start)

    solved = list(filter(None, in_order(solve_from, range(0, len(labels), height), dataset.source.threads)))
    seconds = (perf_counter() - began) / max(len(labels), 1)
    if options.sandwich and solved:
        fits = _with_sandwich(dataset, terms, labels, solved, str(options.se))
    else:
        fits = ((each, Covariance.classical(each.estimate)) for each in solved)
    members: Members = {}
    for each, covariance in fits:
        if own := [labels[place] for place in each.places.tolist()]:
            stack = Stack(design, terms, options, extents.stack(own), each, covariance, seconds)
            members |= {label: (stack, place) for place, label in enumerate(own)}
    return members


def _is_served(design: Design, options: FitOptions) -> bool:
    if design.by is None or design.absorbed or design.instruments or options.se == "hac":
        return False
    others = (each.name for each in fields(options) if each.name not in _SERVED)
    return not any(variable.shift for variable in design.variables) and not options.given(*others)


def _solve(summary: Summary, intercept: bool, condition: float) -> _Solved | None:
    """The ordinary groups of a stack, in which each has a term and more rows than coefficients."""
    raw = summary.about(0 * summary.mean)
    raw_lengths = lengths(raw)
    factor = summary.factor if intercept else triangle(raw)
    sizes = np.column_stack([raw_lengths / np.sqrt(summary.weight)[:, None], summary.weight])
    sound = (np.abs(diagonal(factor)) > _MARGIN * DEPENDENT * raw_lengths).all(axis=1)
    places = np.flatnonzero(sound & ((sizes > 1 / _EXTREME) & (sizes < _EXTREME)).all(axis=1) & ~_is_binary(summary))
    if not len(places):
        return None
    summary, factor = take(summary, places), factor[places]
    units = lengths(factor)
    scaled = factor / units[:, None, :]
    inverted = inverse(scaled[:, :-1, :-1])
    slopes = back_substitute(factor[:, :-1, :-1], factor[:, :-1, -1]) + 0.0  # adding zero turns −0 into 0
    origin = summary.mean * intercept + 0.0
    bread = np.pad(inverted / units[:, :-1, None], [(0, 0), (1, 0), (int(intercept), 0)])
    bread[:, 0, 0] = intercept / np.sqrt(summary.weight)
    sse: Any = factor[:, -1, -1] ** 2
    estimate = Estimate(np.column_stack([origin[:, -1], slopes]), origin[:, :-1], sse, summary.count, None, bread)
    misfit = np.einsum("gij,gj->gi", factor[:, :-1, :-1], slopes) - factor[:, :-1, -1]
    spectrum = Spectrum.of(scaled[:, :-1, :-1], inverted)
    cancellation = np.einsum("gi,gij->gj", raw_lengths[places, :-1] / units[:, :-1], np.abs(inverted))
    ordinary = (
        (_MARGIN * cancellation.max(axis=1) < 1 / DEPENDENT)
        & (_MARGIN * np.square(inverted).sum(axis=2).max(axis=1) < coefficients.NEARLY_DEPENDENT)
        & (_MARGIN * spectrum.condition < condition)
        & (scaled[:, -1, -1] ** 2 > _MARGIN * refinement.NEARLY_EXACT)
    )
    return take(_Solved(places, summary, estimate, spectrum, np.vecdot(misfit, misfit) / sse), ordinary)


def _is_binary(summary: Summary) -> Mask:
    """A target of zeros and ones, which gets a note, has the variance m(1 − m) for its mean m."""
    mean = summary.mean[:, -1]
    binary: Mask = np.isclose(summary.deviation[:, -1] ** 2, mean * (1 - mean), rtol=1e-9, atol=0)
    return binary


def _with_sandwich(
    dataset: Dataset, terms: list[Term], labels: Sequence[str], solved: Sequence[_Solved], kind: str
) -> Iterator[tuple[_Solved, Covariance]]:
    """Those of the groups whose meat is far from singular, in one pass for them all."""
    index = LevelIndex.from_names([[labels[place] for each in solved for place in each.places.tolist()]])
    arrays = {
        name: np.concatenate([getattr(each.estimate, name) for each in solved])
        for name in ("centred", "centre", "bread")
    }
    every = Estimate(arrays["centred"], arrays["centre"], 0.0, 0, None, arrays["bread"])
    sums = dataset.reader.reduce(_Meats(dataset.design, Layout(terms), index, every, kind), "standard errors")
    if sums is None:
        return
    size = int(every.parameters)
    meats = np.empty((len(index), size, size))
    meats[:, *np.triu_indices(size)] = meats.mT[:, *np.triu_indices(size)] = sums.sums[sums.index.find(index)]
    for each, meat in zip(solved, np.split(meats, np.cumsum([len(each.places) for each in solved])), strict=False):
        classical = Covariance.classical(each.estimate)
        assert each.estimate.bread is not None
        root = Heteroskedastic(each.estimate, classical, 0.0, True, kind).root(np.nan_to_num(meat))
        sound = np.isfinite(meat).all(axis=(1, 2)) & (lengths(root).min(axis=1) > _LEAST_MEAT * classical.sigma)
        yield (
            take(each, sound),
            take(replace(classical, kind=kind, root=each.estimate.bread @ root, sandwich=True), sound),
        )


@dataclass(frozen=True, eq=False)
class _Meats:
    """The upper triangle of each group's Σssᵀ. It is NaN if one row alone decides some coefficient."""

    design: Design
    layout: Layout
    index: LevelIndex  # of the groups in the stack of estimates
    estimates: Estimate
    kind: str

    def map(self, selection: Selection) -> LevelSums | None:
        codes = self.index.codes([selection.groups.take(selection.rows)]) if len(selection.rows) else selection.rows
        kept = np.flatnonzero(codes != UNSEEN)
        kept = kept[stable_order(codes[kept])]  # so that each span below holds few groups
        rows, codes = selection.rows[kept], codes[kept]
        first, second = np.triu_indices(int(self.estimates.parameters))

        def sums(span: slice) -> LevelSums:
            own = rows[span]
            frame = ModelFrame(self.design, selection.columns.take(own))
            weights = np.ones(len(own)) if selection.weights is None else selection.weights[own]
            block = Block(frame.matrix(self.layout, slice(0, len(own))), frame.target(), weights, selection.key, own)
            estimate = take(self.estimates, codes[span])
            scores, left = adjusted_scores(estimate, self.kind, block, estimate.whitened(block))
            columns = np.ascontiguousarray(scores.T) + 0 * left
            return LevelSums.of([selection.groups.take(own)], (columns[first] * columns[second]).T)

        height = STACK_CELLS // len(first)
        return reduce(self.merge, (sums(slice(start, start + height)) for start in range(0, len(rows), height)), None)

    def merge(self, first: LevelSums | None, second: LevelSums | None) -> LevelSums | None:
        return first.merge(second) if first and second else first or second
