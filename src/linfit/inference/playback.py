"""A run as a sequence of moments for an animation, and the rows against which its fit is shown."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.estimation.posing import Posed
from linfit.inference import curves
from linfit.inference.runs import History
from linfit.inference.surface import Surface
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.coordinates import Coordinates
from linfit.objectives.losses import Loss, is_likelihood
from linfit.objectives.problem import FLOOR
from linfit.solvers._solution import SMALL_MODEL
from linfit.summary.dataset import Dataset

_MOST_ROWS = 1000
_MOVING_ROWS = 60
_CURVE_POINTS = 40
_NO_ROWS = np.zeros(0, int)


class _Rows(NamedTuple):
    seen: int
    numbers: Integers  # among the used rows, in the file's order
    table: Floats  # [x, y, offset]


@dataclass(frozen=True)
class _Spaced:
    stride: int
    linked: bool  # if not, any offset is already taken from y

    def map(self, block: Block) -> _Rows:
        numbers = np.arange(0, len(block.y), self.stride)
        x = block.x if block.projected is None else block.projected
        offset = block.offset[numbers] if self.linked and block.offset is not None else np.zeros(len(numbers))
        return _Rows(len(block.y), numbers, np.column_stack([x[numbers], block.y[numbers], offset]))

    def merge(self, first: _Rows, second: _Rows) -> _Rows:
        numbers = np.append(first.numbers, first.seen + second.numbers)
        return _Rows(first.seen + second.seen, numbers, np.vstack([first.table, second.table]))


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Some rows, and the places at which a fit is drawn among them.

    Across runs the only feature, along which the fit is a curve. With several, it is the best fit's linear predictor.
    """

    across: str
    up: str
    x: Floats
    y: Floats
    numbers: Integers
    is_curve: bool
    fit_x: Floats
    terms: Floats  # at those places
    offsets: Floats
    coordinates: Coordinates
    loss: Loss

    @classmethod
    def of(cls, dataset: Dataset, label: str, posed: Posed, minimum: Floats | None) -> "Backdrop | None":
        """It takes a pass. None if the model is too large for its iterates to be kept."""
        problem, design = posed.problem, posed.terms.data.design
        feature = curves.only_feature(posed) if posed.terms.kept else None
        if problem.size > SMALL_MODEL or (feature is None and minimum is None):
            return None
        spaced = _Spaced(math.ceil(problem.summary.count / _MOST_ROWS), is_likelihood(problem.loss))
        rows = dataset.run({label: (posed.terms.blocks, spaced)}, "sampling")[label]
        kept = _spread(len(rows.numbers), _MOST_ROWS)
        terms, y, offsets = rows.table[kept, :-2], rows.table[kept, -2], rows.table[kept, -1]
        up = design.response.name + "".join(f" = {event}" for event in design.classes[1:])
        if design.subtracts_offset or (design.absorbed and not problem.loss.rowwise):
            up += ", less its offset" if design.subtracts_offset else ", less its absorbed effects"
        if feature is not None and not offsets.any():
            shift = curves.feature_shift(posed, feature)
            straight = terms.shape[1] == 1 and not is_likelihood(problem.loss)
            grid = np.linspace(terms[:, feature].min(), terms[:, feature].max(), 2 if straight else _CURVE_POINTS)
            across, x = curves.feature_name(posed, feature), terms[:, feature] + shift
            drawn = (True, grid + shift, curves.powers(posed, grid), 0 * grid)
        elif minimum is not None:
            across = "linear predictor of the best fit" if is_likelihood(problem.loss) else "best fit"
            x = _predictor(problem.coordinates, minimum, terms) + offsets
            moving = x.argsort()[_spread(len(x), _MOVING_ROWS)]
            drawn = (False, x[moving], terms[moving], offsets[moving])
        else:
            return None
        return cls(across, up, x, y, rows.numbers[kept], *drawn, problem.coordinates, problem.loss)

    def fit(self, w: Floats) -> Floats:
        return self.loss.inverse_link(_predictor(self.coordinates, w, self.terms) + self.offsets)


def _predictor(coordinates: Coordinates, w: Floats, terms: Floats) -> Floats:
    centred = coordinates.centred(w)
    result: Floats = centred[0] + (terms - coordinates.centre) @ centred[1:]
    return result


def _spread(count: int, most: int) -> Integers:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class Moment(NamedTuple):
    at: float  # in iterations; a move within one has a fraction
    caption: str
    gap: float
    w: Floats | None  # None if the model is too large
    rows: Integers = _NO_ROWS  # the numbers of those that led here


def moments(history: History, surface: Surface | None, most: int) -> list[Moment]:
    """At most so many. Up to half are single moves within the first iterations; later ones grow further apart."""
    trace, solver = history.trace, history.choice.solver
    unit = "epoch" if solver.stochastic else "iteration"
    path: list[Floats | None] = [*trace.path] if len(trace.path) == len(trace.points) else [None] * len(trace.points)
    whole = [
        Moment(point.iteration, f"{unit} {point.iteration:,}" if point.iteration else "the start", point.gap, w)
        for point, w in zip(trace.points, path, strict=True)
    ]
    single = _single_moves(history, surface, most // 2) if surface and path[0] is not None else []
    later = [each for each in whole[1:] if not single or each.at > single[-1].at]
    if single and solver.stochastic:
        later = [_as_average(each, history) for each in later]
    room = most - len(single) - 1
    if len(later) > room:
        places = np.arange(room) + np.geomspace(1, len(later) - room + 1, room).round().astype(int) - 1
        later = [later[place] for place in np.append(places[:-1], -1)]
    found = [whole[0], *single, *later]
    if single and not later and found[-1].w is not whole[-1].w and solver.stochastic:
        found.append(_as_average(whole[-1], history))
    return found


def _as_average(moment: Moment, history: History) -> Moment:
    """Some stochastic solvers report the average of their updates, and not the last."""
    first = [each.w for each in history.trace.updates if each.iteration == 1][-1]
    averages = not np.array_equal(first, history.trace.path[1])
    return moment._replace(caption=f"{moment.caption}, averaged") if averages else moment


def _single_moves(history: History, surface: Surface, most: int) -> list[Moment]:
    """The updates of a stochastic solver, or the moves along one axis of a solver that sweeps."""
    trace = history.trace
    moves = []
    if history.choice.solver.coordinatewise:
        names = history.terms.labels
        for iteration, (before, after) in enumerate(pairwise(trace.path[: most // len(names) + 1]), 1):
            for place, name in enumerate(names, 1):
                at, w = iteration - 1 + place / len(names), np.append(after[:place], before[place:])
                moves.append(Moment(at, f"iteration {iteration}, along {name}", math.nan, w))
    for iteration, own in groupby(trace.updates, attrgetter("iteration")):
        updates = list(own)
        for place, update in enumerate(updates, 1):
            caption = f"epoch {iteration}, update {place} of {len(updates)}"
            moves.append(Moment(iteration - 1 + place / len(updates), caption, math.nan, update.w, update.rows))
    moves = moves[:most]
    if not moves:
        return []
    least, *values = surface.value(np.array([surface.minimum, *(each.w for each in moves)]))
    if surface.is_sampled or least < FLOOR:  # only the referee can tell the gap, and only after whole iterations
        return [each._replace(gap=trace.points[int(each.at)].gap) for each in moves]
    return [each._replace(gap=max(value / least - 1, 0.0)) for each, value in zip(moves, values, strict=True)]
