"""The steps that `fit` and `compare` share: from inputs to each group's terms."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit.design.planning import plan
from linfit.design.specification import Roles, hints
from linfit.errors import DataError
from linfit.estimation.terms import KeptTerms, check_rows
from linfit.objectives.row_store import SpillStore
from linfit.options.fitting import Settings
from linfit.reading.source import Progress, Source
from linfit.summary.dataset import Dataset, Needs


@dataclass(frozen=True)
class Loaded:
    """The summarised data. A group that cannot be fitted is among the failures."""

    dataset: Dataset
    groups: dict[str, KeptTerms]
    failures: dict[str, DataError]
    spill: SpillStore


def roles_of(settings: Settings) -> Roles:
    return Roles(fold=settings.fold_column, penalised=settings.shrunk)


def needs_of(settings: Settings, keeps_rows: bool, revisited: bool = False) -> Needs:
    """`keeps_rows` says that a solver will, and `revisited` that some other step will read them again."""
    return Needs(
        shifted=not (settings.shrunk or settings.given("nonnegative", "constraint", "textbook")),
        random_folds=settings.fold_count,
        seed=settings.seed,
        revisited=keeps_rows or revisited,
        kept_bytes=settings.memory_bytes if keeps_rows else 0,
        most_bytes=settings.memory_bytes,
    )


@contextmanager
def loaded(
    inputs: list[Any], settings: Settings, roles: Roles, needs: Needs, progress: Progress | None, refitted: bool = False
) -> Iterator[Loaded]:
    """`refitted` says that tests will fit the model again without some of its terms."""
    try:
        with (
            Source(inputs, settings, hints(settings, roles), progress) as source,
            closing(SpillStore(settings.memory_bytes)) as spill,
            np.errstate(over="ignore", invalid="ignore"),  # a diverged run overflows, and its status says so
        ):
            found = _groups(Dataset.read(source, plan(source, settings, roles), needs), settings, spill)
            if any(terms.needs_plain_powers(refitted) for terms in found.groups.values()):
                found = _groups(found.dataset.unshifted(), settings, spill)
            yield found
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise DataError(f"the numbers are too extreme for double precision ({error}). Rescale the data.") from error


def _groups(dataset: Dataset, settings: Settings, spill: SpillStore) -> Loaded:
    design = dataset.design
    groups = {}
    failures = {}
    for label in dataset.labels:
        try:
            coefficients = len(dataset.terms(label)) + design.intercept
            check_rows(dataset.rows(label).used, coefficients, must_suffice=bool(design.by) and not settings.shrunk)
            groups[label] = KeptTerms.of(dataset.group(label), settings.shrunk, settings.unpenalized)
        except DataError as error:
            if design.by is None:
                raise
            failures[label] = error
    return Loaded(dataset, groups, failures, spill)
