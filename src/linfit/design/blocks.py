"""Passes after the first: each group's used rows, on the terms of its fit, are handed to a map and merge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pyarrow.compute as pc

from linfit.design.design import Design, Term
from linfit.design.learning import Folds
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import Selection
from linfit.numerics.linalg import Floats, Integers
from linfit.reading import arrays
from linfit.reading.values import Levels

_EXACT_ROWS = 2048  # twofold arithmetic makes many temporaries, which should stay in the cache
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Block:
    """The used rows of one group in one chunk, on the terms of its fit."""

    x: Floats
    y: Floats
    weights: Floats
    chunk: tuple[int, int]
    lines: Integers
    x_low: Floats | None = None  # the rounding errors of x, where they were asked for
    offset: Floats | None = None  # what joins the linear predictor; without a link, it is already taken from y
    folds: Integers | None = None  # each row's cross-validation fold, counted from 0
    levels: Mapping[str, Levels] = field(default_factory=dict)  # of the cluster, unit and absorbed columns
    times: Floats | None = None
    weighted: bool = True  # if not, all weights are 1
    absorbed_y: Floats | None = None  # what absorbed effects took out of y
    projected: Floats | None = None  # under instruments: the fit of x to them
    frequencies: Floats | None = None
    repeated: bool = False  # whether each row is there as often as its frequency says

    @property
    def counts(self) -> Floats | None:
        """Of the observations that each row stands for. They are already in its weight."""
        return None if self.repeated else self.frequencies

    @property
    def own_weights(self) -> Floats:
        """Of each row's single observations."""
        return self.weights if self.counts is None else self.weights / self.counts

    def take(self, rows: Integers) -> "Block":
        """These rows alone."""
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, levels={name: each.take(rows) for name, each in self.levels.items()}, **arrays)


class Pass(Protocol, Generic[Result]):
    """A computation over all rows. Blocks are mapped in any order and merged in the file's."""

    def map(self, block: Block) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...


@dataclass(frozen=True, eq=False)
class BlockPlan:
    """How one group's blocks are made: these terms are computed, and then each transform is applied."""

    terms: Sequence[Term]
    fold_names: Sequence[str] = ()  # given only if blocks should carry their rows' folds
    transforms: tuple[Callable[[Block], Block], ...] = ()

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.terms)

    def then(self, transform: Callable[[Block], Block]) -> "BlockPlan":
        return replace(self, transforms=(*self.transforms, transform))

    def columns(self, kept: Sequence[int]) -> "BlockPlan":
        """The plan for some of its columns. Transforms may need the others, so they are dropped last."""
        if self.transforms:
            return self.then(_KeepColumns(list(kept)))
        return replace(self, terms=[self.terms[column] for column in kept])


@dataclass(frozen=True)
class _KeepColumns:
    kept: list[int]

    def __call__(self, block: Block) -> Block:
        if self.kept == list(range(block.x.shape[1])):
            return block
        projected = None if block.projected is None else block.projected[:, self.kept]
        return replace(block, x=block.x[:, self.kept], projected=projected)


@dataclass(frozen=True, eq=False)
class BlockMaker:
    """Cuts each chunk into the blocks of some groups. `exact` blocks carry the rounding errors of their terms."""

    design: Design
    plans: Mapping[str, BlockPlan]
    folds: Folds | None = None
    exact: bool = False

    def blocks(self, selection: Selection) -> Iterator[tuple[str, Block]]:
        design = self.design
        wants_folds = any(plan.fold_names for plan in self.plans.values())
        if not wants_folds:  # which are dealt to all the rows
            selection = self._of_planned_groups(selection)
        columns, order = selection.sorted()
        frame = ModelFrame(design, columns)
        target = frame.target()
        offset = frame.offset()
        frequencies = frame.frequencies()
        times = None if design.time is None else columns.compute(design.time)
        weights = selection.sorted_weights(order)
        folds = self.folds.of(selection).take(order) if self.folds and wants_folds else None
        for label, start, stop in selection.runs(order):
            plan = self.plans.get(label)
            if plan is None:
                continue
            for rows in self._slices(plan.layout, start, stop):
                x, low = (
                    frame.exact_matrix(plan.layout, rows) if self.exact else (frame.matrix(plan.layout, rows), None)
                )
                whole = rows == slice(0, len(columns))
                block = Block(
                    x,
                    target[rows],
                    np.ones(len(x)) if weights is None else weights[rows],
                    selection.key,
                    columns.lines[rows],
                    x_low=low,
                    weighted=weights is not None,
                    offset=None if offset is None else offset[rows],
                    folds=None if folds is None else _fold_numbers(folds.take(rows), plan.fold_names),
                    levels={
                        name: columns.levels[name] if whole else columns.levels[name].take(rows)
                        for name in (*design.clusters, *design.absorbed_columns, design.unit)
                        if name is not None
                    },
                    times=None if times is None else times[rows],
                    frequencies=None if frequencies is None else frequencies[rows],
                    repeated=design.repeats,
                )
                for transform in plan.transforms:
                    block = transform(block)
                if len(block.y):
                    yield label, block

    def _of_planned_groups(self, selection: Selection) -> Selection:
        groups = selection.groups
        if len(groups.dictionary) <= len(self.plans):
            return selection
        planned = arrays.truths(pc.is_in(groups.dictionary, value_set=arrays.from_texts(list(self.plans))))
        return replace(selection, rows=selection.rows[planned[groups.codes[selection.rows]]])

    def _slices(self, layout: Layout, start: int, stop: int) -> Iterator[slice]:
        if not self.exact:
            return layout.blocks(start, stop)
        height = max(_EXACT_ROWS, layout.width)
        return (slice(first, min(first + height, stop)) for first in range(start, stop, height))


@dataclass(frozen=True)
class GroupPasses(Generic[Result]):
    """A job that runs one `Pass` for each of some groups."""

    maker: BlockMaker
    passes: Mapping[str, Pass[Result]]

    def map(self, selection: Selection) -> dict[str, Result]:
        found: dict[str, Result] = {}
        for label, block in self.maker.blocks(selection):
            self.merge(found, {label: self.passes[label].map(block)})
        return found

    def merge(self, first: dict[str, Result], second: dict[str, Result]) -> dict[str, Result]:
        for label, result in second.items():
            first[label] = self.passes[label].merge(first[label], result) if label in first else result
        return first


def _fold_numbers(folds: Levels, names: Sequence[str]) -> Integers:
    numbers = {name: number for number, name in enumerate(names)}
    found: Integers = np.array([numbers.get(name, -1) for name in folds.names])[folds.codes]
    return found
