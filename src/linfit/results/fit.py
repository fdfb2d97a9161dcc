"""The result of `fit`, from which every report and file is written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from linfit.errors import quoted
from linfit.estimation.tuning import CrossValidation
from linfit.inference.accuracy import Accuracy
from linfit.inference.anova import EffectTest
from linfit.inference.coefficients import Coefficient
from linfit.inference.curvature import Curvature
from linfit.inference.diagnostics import Diagnostics
from linfit.inference.goodness import Statistics
from linfit.inference.hypotheses import Hypothesis
from linfit.inference.instruments import FirstStage, Overidentification
from linfit.inference.means import MarginalMeans
from linfit.inference.restriction import ConstraintEffect
from linfit.inference.shrinkage import Prior, Shrinkage
from linfit.inference.working import Matrices, ShownStep
from linfit.notes import Note, warning
from linfit.numerics.stacks import ByLabel
from linfit.objectives.losses import loss_named
from linfit.objectives.losses.base import Loss
from linfit.results.run import Decline, RunSummary
from linfit.solvers._driver import Status
from linfit.summary.counts import RowCounts

_MOST_GROUP_NOTES = 20


@dataclass(frozen=True)
class ModelDescription:
    intercept: bool
    weights: str | None
    loss: str
    quantile: float | None
    std_errors: str | None
    level: float
    event: str | None = None  # the level of a target of two classes that counts as 1
    offset: str | None = None
    lags: int | None = None
    time: str | None = None
    unit: str | None = None
    times_repeat: bool | None = None  # so that the errors are Driscoll and Kraay's
    where: list[str] | None = None
    holdout: list[str] | None = None


@dataclass(frozen=True)
class Ratio:
    """exp(coefficient): the factor on the odds or on the rate."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class SolverResult:
    name: str
    run: RunSummary
    textbook: bool
    refined: bool
    decline: Decline | None = field(default=None, metadata={"inline": True})
    chosen: bool = True  # by the user, and not as the default


@dataclass(frozen=True)
class FitResult:
    """One fit. A section that does not apply to it is None."""

    target: str
    rows: RowCounts
    dropped: list[str]
    notes: list[Note]
    model: ModelDescription
    coefficients: dict[str, Coefficient]
    statistics: Statistics
    curvature: Curvature
    solver: SolverResult
    penalty: Shrinkage | None = None
    constraints: list[ConstraintEffect] | None = None
    anova: dict[str, EffectTest] | None = None
    bayes: Prior | None = None
    cross_validation: CrossValidation | None = None
    clusters: int | None = None
    diagnostics: Diagnostics | None = None
    cluster_columns: dict[str, int] | None = None  # the clusters of each; `clusters` is the least
    ratios: dict[str, Ratio] | None = None
    absorbed: dict[str, int] | None = None  # the levels of each factor
    first_stage: dict[str, FirstStage] | None = None
    sargan: Overidentification | None = None
    hansen: Overidentification | None = None
    tests: list[Hypothesis] | None = None
    means: dict[str, MarginalMeans] | None = None
    holdout: Accuracy | None = None
    steps: list[ShownStep] | None = None
    matrices: Matrices | None = None

    @property
    def loss(self) -> Loss:
        return loss_named(self.model.loss, self.model.quantile)

    @property
    def converged(self) -> bool:
        return self.solver.run.converged

    @property
    def status(self) -> Status:
        return self.solver.run.status


@dataclass(frozen=True)
class SkippedFit:
    """A group or a file that could not be fitted. A file at fault has no counts."""

    target: str
    rows: RowCounts | None
    reason: str
    status = Status.SKIPPED

    @property
    def notes(self) -> list[Note]:
        return [warning(self.reason)]


@dataclass(frozen=True)
class FitSet:
    """One fit for each value of a column, or for each file."""

    by: str
    notes: list[Note]
    groups: ByLabel[FitResult | SkippedFit, Any]

    @classmethod
    def of(cls, by: str, groups: Mapping[str, FitResult | SkippedFit], notes: list[Note]) -> "FitSet":
        """Its notes repeat the groups' own, warnings first, up to a limit."""
        groups = groups if isinstance(groups, ByLabel) else ByLabel.of(groups)
        named = [each.about(f"{by} {quoted(label)}") for label, group in groups.singles.items() for each in group.notes]
        named.sort(key=lambda each: not each.is_warning)
        notes = notes + named[:_MOST_GROUP_NOTES]
        if more := named[_MOST_GROUP_NOTES:]:
            text = f"{len(more):,} more notes on single groups are in the output of --format json."
            notes.append(Note(more[0].severity, text))
        return cls(by, notes, groups)

    def terms(self) -> Iterator[tuple[list[str], Mapping[str, Coefficient], Status]]:
        """The coefficients and the solver's status of each group, or of each stack of them."""
        coefficients = self.groups.mapped(
            lambda group: group.coefficients if isinstance(group, FitResult) else {}, lambda stack: stack.coefficients
        )
        for labels, rows in coefficients.runs():
            single = self.groups.singles.get(labels[0])
            yield labels, rows, single.status if single else Status.CONVERGED

    @cached_property
    def fitted(self) -> dict[str, FitResult]:
        return {label: group for label, group in self.groups.items() if isinstance(group, FitResult)}

    @property
    def converged(self) -> bool:
        return all(group.converged for group in self.groups.singles.values() if isinstance(group, FitResult))


Result: TypeAlias = FitResult | FitSet
