"""The steps that `fit` and `compare` share: from inputs to each group's problem, ready for a solver."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from linfit.design.planning import plan
from linfit.design.specification import Roles, hints
from linfit.errors import DataError, Note, note, quoted
from linfit.estimation import posing
from linfit.estimation.groups import Group, groups_of, refuse_pairings, with_references
from linfit.estimation.posing import Posed
from linfit.estimation.solver_choice import SolverChoice
from linfit.objectives.build import loss_named
from linfit.objectives.losses import is_likelihood
from linfit.objectives.row_store import SpillStore
from linfit.options.fit_options import Settings
from linfit.options.flag import as_list
from linfit.reading.source import Progress, Source
from linfit.summary.dataset import Dataset, Needs
from linfit.summary.totals import without_totals

_PANEL_ROWS = 192 << 20  # of decoded rows that are kept between the passes that absorb effects

Before = TypeVar("Before")
After = TypeVar("After")


@dataclass(frozen=True, eq=False)
class Loaded:
    """The summarised data. A group that cannot be fitted is among the failures."""

    dataset: Dataset
    prepared: dict[str, Group]
    failures: dict[str, DataError]
    spill: SpillStore
    stacked: Mapping[str, Any]  # already fitted, and among neither


@dataclass(frozen=True, eq=False)
class Problems:
    """Each group's problem. A group that cannot be fitted is among the failures."""

    posed: dict[str, Posed]
    failures: dict[str, DataError]
    notes: list[Note]
    rows_seconds: float  # spent on encoding and storing rows that were already parsed


def roles_of(settings: Settings) -> Roles:
    loss = loss_named(settings.loss)
    return Roles(
        fold=settings.fold_column,
        where=as_list(settings.where),
        offset=settings.offset,
        absorb=as_list(settings.absorb),
        two_classes=is_likelihood(loss) and loss.family.two_classes,
        log_scale=is_likelihood(loss) and loss.usual,
        linked=is_likelihood(loss),
        by_observation=settings.robust or bool(settings.fold_count),
        event=settings.event,
        penalised=settings.shrunk and not loss.rowwise,
    )


def needs_of(settings: Settings, keeps_rows: bool, revisited: bool = False) -> Needs:
    """`keeps_rows` says that a solver will, and `revisited` that some other step will read them again."""
    loss = loss_named(settings.loss)
    return Needs(
        shifted=not (settings.shrunk or settings.given("nonnegative", "constraint", "textbook")),
        random_folds=settings.fold_count,
        seed=settings.seed,
        event=settings.event,
        target_rule=loss.family if is_likelihood(loss) else None,
        revisited=keeps_rows or revisited,
        kept_bytes=settings.memory_bytes if keeps_rows else 0,
        most_bytes=settings.memory_bytes,
    )


@contextmanager
def loaded(
    inputs: list[Any],
    settings: Settings,
    roles: Roles,
    needs: Needs,
    progress: Progress | None,
    refitted: bool = False,
    stack: Callable[[Dataset], Mapping[str, Any]] | None = None,
) -> Iterator[Loaded]:
    """`refitted` says that tests will fit the model again without some of its terms. `stack` may fit groups."""
    refuse_pairings(settings)
    try:
        with (
            Source(inputs, settings, hints(settings, roles), progress) as source,
            closing(SpillStore(settings.memory_bytes)) as spill,
            np.errstate(over="ignore", invalid="ignore"),  # a diverged run overflows, and its status says so
        ):
            if refitted and settings.likelihood:
                needs = replace(needs, shifted=False)
            dataset = without_totals(source, partial(_read, source, settings, roles, needs))
            stacked = stack(dataset) if stack and not dataset.found.typical else {}  # a stack keeps no typical values
            labels = [label for label in dataset.labels if label not in stacked]
            groups, failures = groups_of(dataset, labels, settings)
            if any(group.terms.needs_plain_powers(refitted) for group in groups.values()):
                dataset = dataset.unshifted()
                groups, failures = groups_of(dataset, labels, settings)
            for design in () if stacked else with_references(dataset.design, groups):
                other = replace(dataset, job=replace(dataset.job, design=design))
                found, _ = groups_of(other, list(groups), settings)
                if _ranks(found) == _ranks(groups):
                    dataset, groups = other, found
                    break
            require_some(dataset, {**groups, **stacked}, failures)
            yield Loaded(dataset, groups, failures, spill, stacked)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise DataError(f"the numbers are too extreme for double precision ({error}). Rescale the data.") from error


@contextmanager
def repenalised(data: Loaded, settings: Settings) -> Iterator[Loaded]:
    """The same summaries under other penalties, which may keep other terms. Their rows have all of --memory."""
    groups, failures = groups_of(data.dataset, data.dataset.labels, settings)
    require_some(data.dataset, groups, failures)
    with closing(SpillStore(settings.memory_bytes)) as spill:
        yield replace(data, prepared=groups, failures=failures, spill=spill)


def _read(source: Source, settings: Settings, roles: Roles, needs: Needs) -> Dataset:
    planned = plan(source, settings, roles)
    if planned.design.absorbed:
        needs = replace(needs, revisited=True, kept_bytes=max(needs.kept_bytes, _PANEL_ROWS))
    return Dataset.read(source, planned, needs)


def _ranks(groups: Mapping[str, Group]) -> dict[str, int]:
    return {label: len(group.terms.kept) for label, group in groups.items()}


def pose(data: Loaded, settings: Settings, choices: Sequence[SolverChoice], on_rows: bool = False) -> Problems:
    """Tune each group's problem, and give it its rows if one of these solvers can take it and needs them."""
    dataset = data.dataset
    posed, failures = for_each(
        data,
        data.prepared,
        data.failures,
        lambda group: posing.pose(group, settings, settings.textbook, on_rows, dataset.source),
    )
    needs = {each.problem.needs for each in posed.values()}
    reads_rows = any(choice.solver.reads_rows and not choice.objection(each) for choice in choices for each in needs)
    notes = []
    rows_seconds = 0.0
    if reads_rows or on_rows or loss_named(settings.loss).rowwise:
        remote = (
            bool(settings.scheduler)
            and settings.likelihood
            and not (reads_rows or settings.validated or dataset.design.by or dataset.design.absorbed)
        )
        rows_seconds = posing.give_rows(dataset, posed, data.spill, remote)
        if settings.scheduler and not remote:
            notes.append(note("this solver needs the rows themselves, so it runs locally; Dask made only the summary."))
    posed, failures = for_each(
        data, posed, failures, lambda each: posing.tuned_on_rows(each, settings, dataset.source.progress)
    )
    return Problems(posed, failures, notes, rows_seconds)


def for_each(
    data: Loaded, groups: Mapping[str, Before], failures: Mapping[str, DataError], step: Callable[[Before], After]
) -> tuple[dict[str, After], dict[str, DataError]]:
    """Take each group one step further. One whose data are at fault joins the failures."""
    done = {}
    failed = dict(failures)
    for label, group in groups.items():
        try:
            done[label] = step(group)
        except DataError as error:
            failed[label] = error
        if len(groups) > 1:
            data.dataset.source.progress("solving", len(done) / len(groups))
    if not data.stacked:
        require_some(data.dataset, done, failed)
    return done, failed


def require_some(dataset: Dataset, groups: Mapping[str, object], failures: Mapping[str, DataError]) -> None:
    if not groups:
        label = next(label for label in dataset.labels if label in failures)
        if dataset.design.by is None:
            raise failures[label]
        raise DataError(f"no group can be fitted. In {quoted(label)}: {failures[label]}")
