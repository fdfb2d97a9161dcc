"""The data once it is summarised, with the means to pass over its rows again."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

from linfit.design.blocks import Block, BlockMaker, BlockPlan, GroupPasses, Pass
from linfit.design.design import Design, Term, in_reading_order
from linfit.design.learning import ColumnFolds, Folds, LearningJob, Lessons, RandomFolds, shifted, unshifted
from linfit.design.planning import Plan
from linfit.design.selection import RowReader, Selection, Selector, chunk_size
from linfit.errors import DataError, Note
from linfit.numerics.linalg import Floats
from linfit.reading.source import Source
from linfit.reading.values import stored
from linfit.summary import remarks
from linfit.summary.extents import GroupExtent, RowCounts
from linfit.summary.first_pass import DataSummary, SummaryJob, TargetRule
from linfit.summary.summary import Summary

if TYPE_CHECKING:
    from linfit.summary.typical import Grid

_SPARE_COPY = 256 << 20  # of a pipe that may, but need not, be read again
_SPARE_ROWS = 4 << 20  # of decoded rows that may, but need not, be read again
_LEARNING_ROWS = 256 << 20  # of decoded rows between the learning pass and the summary

Result = TypeVar("Result")


@dataclass(frozen=True)
class Needs:
    """What the later steps need of the first pass."""

    shifted: bool = True  # whether polynomials may be built about a typical value
    random_folds: int | None = None
    seed: int = 0
    event: str | None = None
    target_rule: TargetRule | None = None
    revisited: bool = False  # whether the rows will surely be read again
    kept_bytes: int = 0  # of decoded rows to keep for that
    most_bytes: int = _LEARNING_ROWS
    held_share: float | None = None  # of a random holdout
    grid: Literal["always", "if cheap", "never"] = "never"  # whether to gather the columns' typical values


@dataclass(frozen=True, eq=False)
class GroupData:
    """One group's rows, as the summary of all its terms and the target."""

    label: str
    design: Design
    extent: GroupExtent
    rows: RowCounts
    terms: list[Term]
    summary: Summary
    folds: Mapping[str, Summary]  # of each fold that has rows
    blocks: BlockPlan  # makes the rows that the summary describes
    usual_references: Mapping[int, str]  # of each factor, over all groups
    noise: Floats | None = (
        None  # for columns that were demeaned or projected: the length that errors alone may give each
    )

    @cached_property
    def names(self) -> list[str]:
        return self.design.names(self.terms)

    @cached_property
    def levels(self) -> dict[int, list[str]]:
        return _levels_by_factor(self.design, self.extent)


@dataclass(frozen=True, eq=False)
class Dataset:
    plan: Plan
    reader: RowReader
    job: SummaryJob
    found: DataSummary

    @classmethod
    def read(cls, source: Source, plan: Plan, needs: Needs) -> "Dataset":
        """Learn what the design needs to, and then summarise the rows."""
        design = shifted(plan.design, source, plan.where) if needs.shifted else plan.design
        if source.watch.labels is not None:
            source.watch = replace(source.watch, summed=stored(design.columns[name] for name in design.numbers[:2])[:2])
        learning = LearningJob(design, needs.random_folds is not None, needs.seed)
        again = needs.revisited or learning.needed or any(variable.shift for variable in design.variables)
        source.keep_pipes(math.inf if again or source.seen.labelled else _SPARE_COPY)
        room = max(needs.kept_bytes, _LEARNING_ROWS if learning.needed else _SPARE_ROWS)
        if needs.held_share:
            from linfit.design.random_share import RandomShare

            size = chunk_size(source, design)
            share = RandomShare.drawn(source, design, plan.where, needs.held_share, needs.seed, size)
            plan = replace(plan, holdout=share, notes=[*plan.notes, *share.notes])
        selector = Selector(design, plan.where, plan.holdout, source.reading.missing == "error", plan.markers)
        reader = RowReader(source, selector, min(room, needs.most_bytes))
        folds: Folds | None = None if design.fold is None else ColumnFolds(design.fold)
        if learning.needed:
            lessons = reader.reduce(learning, "counting") or Lessons()
            design = learning.learned(lessons, source, needs.event)
            if needs.random_folds is not None:
                folds = RandomFolds.dealt(needs.random_folds, needs.seed, lessons.rows)
        screened = {name: plan.where.kinds[name] for name in plan.where.numbers} if plan.where else {}
        screened |= {name: design.columns[name] for name in design.numbers}
        grid = None
        if needs.grid == "always" or (needs.grid == "if cheap" and design.factors and not design.absorbed):
            from linfit.summary.typical import GridJob

            grid = GridJob(design.without_instruments(), needs.grid == "always")
        job = SummaryJob(design, _cell_factor(plan), screened, folds, needs.target_rule, grid)
        dataset = cls._summarised(plan, reader, job)
        if learning.needed and not needs.kept_bytes and dataset.reader.kept_bytes > _SPARE_ROWS:
            reader.release()
        return dataset

    @classmethod
    def _summarised(cls, plan: Plan, reader: RowReader, job: SummaryJob) -> "Dataset":
        found = reader.reduce(job, "reading")
        if found is None:
            raise DataError(f"{reader.source.name} has a header but no rows.")
        remarks.check(reader.source, job.design, found, plan.checks.named)
        found.screen.check(reader.source, job.screened)
        return cls(plan, reader, job, found)

    def unshifted(self) -> "Dataset":
        """Summarised again, on plain powers."""
        return self._summarised(self.plan, self.reader, replace(self.job, design=unshifted(self.design)))

    @property
    def design(self) -> Design:
        return self.job.design

    @property
    def source(self) -> Source:
        return self.reader.source

    @property
    def notes(self) -> list[Note]:
        rule = self.job.target_rule
        own = remarks.remarks(self.source, self.design, self.found, absorbable=not (rule and rule.two_classes))
        return [*self.source.notes, *self.plan.notes, *own]

    @cached_property
    def labels(self) -> list[str]:
        """The groups: in numeric order if they are all numbers."""
        return in_reading_order(self.found.labels)

    def rows(self, label: str) -> RowCounts:
        return self.found.extents.rows_of(label)

    def terms(self, label: str) -> list[Term]:
        return self.design.terms(_levels_by_factor(self.design, self.found.extents.extent(label)))

    def grid(self, label: str) -> "Grid | None":
        """None unless the first pass gathered it."""
        return self.job.grid.finished(seen[label]) if self.job.grid and (seen := self.found.typical) else None

    def group(self, label: str) -> GroupData:
        """Of a group that has used rows."""
        terms = self.terms(label)
        folds = self.found.folds(label, terms)
        whole = Summary.merged(list(folds.values()))
        extent = self.found.extents.extent(label)
        return GroupData(
            label, self.design, extent, extent.rows, terms, whole, folds, BlockPlan(terms), self._references
        )

    def run(
        self, passes: Mapping[str, tuple[BlockPlan, Pass[Result]]], what: str, exact: bool = False
    ) -> dict[str, Result]:
        """One pass over the rows, which serves each of some groups with its own computation."""
        if not passes:
            return {}
        maker = BlockMaker(self.design, {label: plan for label, (plan, _) in passes.items()}, self.job.folds, exact)
        return self.reader.reduce(GroupPasses(maker, {label: each for label, (_, each) in passes.items()}), what) or {}

    def stream(
        self,
        plans: Mapping[str, BlockPlan],
        work: Callable[[Selection, Iterator[tuple[str, Block]]], Result],
        what: str,
        release: bool = False,
    ) -> Iterator[Result]:
        """The work's result on each chunk's blocks, in order and on this machine."""
        maker = BlockMaker(self.design, plans, self.job.folds)
        return self.reader.stream(lambda selection: work(selection, maker.blocks(selection)), what, release)

    @cached_property
    def _references(self) -> dict[int, str]:
        return {place: self.design.ordered(place, levels)[0] for place, levels in self.found.levels.items()}


def _levels_by_factor(design: Design, extent: GroupExtent) -> dict[int, list[str]]:
    levels: dict[int, list[str]] = {place: [] for place in design.factors}
    for place, level in extent.levels:
        levels[place].append(level)
    return levels


def _cell_factor(plan: Plan) -> int | None:
    """Of the factors that stand alone as an effect, the one that seems to have the most levels."""
    design = plan.design
    effects = set(design.effects)
    alone = [place for place in design.factors if (place,) in effects]
    return max(alone, key=lambda place: plan.checks.samples[design.variables[place].column].variety, default=None)
