"""Read the data once, and revisit its rows for whatever needs them."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any

import numpy as np

from linfit.design.block import Pass
from linfit.design.design import Term
from linfit.design.frame import Layout
from linfit.design.passes import Revisit, blocks
from linfit.design.planning import Planner, hints
from linfit.errors import Caution, DataError
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.row_store import RowStore, SpillStore
from linfit.options.fitting import Settings
from linfit.reading.source import CHUNK_BYTES, Progress, Source
from linfit.reading.table import Table
from linfit.summary import remarks
from linfit.summary.first_pass import TARGET, DataSummary, SummaryJob
from linfit.summary.groups import Cell
from linfit.summary.summary import Summary

_SPARE_COPY = 256 << 20  # of a pipe that may, but need not, be read again
_BYTES_PER_COLUMN = 16 << 10  # so that a chunk of a wide file still has several rows for each column
_MOST_CHUNKS = 8


@contextmanager
def opened(inputs: list[Any], settings: Settings, revisited: bool, progress: Progress | None) -> Iterator["Study"]:
    """`revisited` says that the rows will surely be needed again."""
    shelf = SpillStore(settings.memory_bytes)
    try:
        # A diverged run overflows. Its status says so, and its figures become null.
        with (
            Source(inputs, settings, hints(settings), progress) as source,
            np.errstate(over="ignore", invalid="ignore"),
        ):
            yield Study(source, settings, revisited, shelf)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise DataError(f"the numbers are too extreme for double precision ({error}). Rescale the data.") from error
    finally:
        shelf.close()


class Study:
    census: DataSummary
    notes: list[str]
    baselines: dict[int, str]

    def __init__(self, source: Source, settings: Settings, revisited: bool, shelf: SpillStore) -> None:
        self.source, self.settings, self._shelf, self._revisited = source, settings, shelf, revisited
        self.seconds = 0.0
        self._planner = Planner(source, settings)
        self.survey(shifted=not (settings.shrunk or settings.given("nonnegative", "constraint", "textbook")))

    def survey(self, shifted: bool) -> None:
        """The first pass."""
        began, settings, planner = perf_counter(), self.settings, self._planner
        self.design = design = planner.design(shifted)
        again = self._revisited or any(variable.shift for variable in design.variables)
        self.source.keep_pipes(math.inf if again else _SPARE_COPY)
        chunks = max(len(self.source.columns) * _BYTES_PER_COLUMN // CHUNK_BYTES + 1, 4 if design.by else 1)
        self.request = design.request(design.numbers, design.texts, CHUNK_BYTES * min(chunks, _MOST_CHUNKS))
        alone = [place for place in design.factors if (place,) in design.effects]
        absorbed = max(alone, key=lambda place: planner.samples[design.variables[place].column].variety, default=None)
        job = SummaryJob(
            design, self.request, absorbed, settings.fold_count, settings.seed, settings.missing == "error"
        )
        census = self.source.reduce(job, "reading")
        if census is None:
            raise DataError(f"{self.source.name} has a header but no rows.")
        remarks.check(self.source, design, census, planner.named)
        assert census.pool is not None
        self.census, self._pool = census, census.pool
        self.notes = [
            *(Caution(each.text) if each.is_warning else each.text for each in self.source.notes),
            *planner.notes,
            *remarks.remarks(self.source, design, census),
        ]
        self.baselines = {place: design.ordered(place, levels)[0] for place, levels in census.levels.items()}
        self._folds: dict[str, dict[Hashable, list[Cell]]] = {}
        for group, cells in self._pool.cells_by_group().items():
            assert isinstance(group, tuple)
            self._folds.setdefault(group[0], {})[group[1]] = cells
        self.seconds += perf_counter() - began

    @property
    def labels(self) -> list[str]:
        """The groups: in numeric order if they are all numbers."""
        labels = sorted(self.census.tallies)
        with suppress(ValueError):
            return sorted(labels, key=float)
        return labels

    def summaries(self, label: str, terms: Sequence[Term]) -> list[Summary]:
        """One group's, for each fold that has rows."""
        folds, keys = self._folds[label], (*terms, TARGET)
        return [self._pool.summary(folds[fold], keys) for fold in sorted(folds, key=str)]

    def revisit(
        self, passes: Mapping[str, tuple[Sequence[Term], Pass[Any]]], what: str, exact: bool = False
    ) -> dict[str, Any]:
        """Run a pass for each of some groups, on its terms."""
        if not passes:
            return {}
        layouts = {label: Layout(terms) for label, (terms, _) in passes.items()}
        job = Revisit(self.design, self.request, layouts, {label: each for label, (_, each) in passes.items()}, exact)
        return self.source.reduce(job, what) or {}

    def load_rows(self, problems: Mapping[str, tuple[Sequence[Term], Problem]]) -> None:
        """Give each problem its encoded rows, in memory or on disk."""
        began = perf_counter()
        layouts = {label: Layout(terms) for label, (terms, _) in problems.items()}
        stores = {
            label: RowStore(self._shelf, problem.size + 2, mixed=not problem.loss.rowwise and not problem.textbook)
            for label, (_, problem) in problems.items()
        }

        def encode(table: Table) -> list[tuple[str, Floats]]:
            return [
                (label, problems[label][1].encode(block)) for label, block, _ in blocks(self.design, layouts, table)
            ]

        for encoded in self.source.stream(self.request, encode, "loading rows"):
            for label, rows in encoded:
                stores[label].append(rows)
        for label, store in stores.items():
            store.seal()
            problems[label][1].take_rows(store)
        if self.settings.scheduler:
            self.notes.append("this solver needs the rows themselves, so it runs locally; Dask made only the summary.")
        self.seconds += perf_counter() - began
