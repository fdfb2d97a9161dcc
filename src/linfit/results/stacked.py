"""The results and predictors of groups that were fitted in stacks, each made only when it is asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from linfit.inference.coefficients import Coefficient
from linfit.inference.stacked import StackedInference
from linfit.notes import Note
from linfit.results.fit import FitResult, FitSet, SkippedFit
from linfit.results.model import Predictor
from linfit.solvers._driver import Status
from linfit.summary.extents import Extents

Value = TypeVar("Value")


class Member(NamedTuple):
    """Where a group's figures are."""

    stack: StackedInference
    place: int
    seconds: float  # its share of the stack's


@dataclass(frozen=True)
class StackedGroups:
    """One more ordinary group, the pattern, takes the general steps. All but its figures hold for these too."""

    members: dict[str, Member] = field(default_factory=dict)
    pattern: str = ""

    def results(
        self,
        by: str,
        labels: list[str],
        others: Mapping[str, FitResult | SkippedFit],
        notes: list[Note],
        extents: Extents,
    ) -> FitSet:
        """Of all the groups, given those of the others in the labels' order."""
        if not self.members:
            return FitSet.of(by, others, notes)
        groups = _Results(labels, others, self, extents)
        noted = groups if groups.pattern.notes else others
        return _StackedFitSet(by, FitSet.of(by, noted, notes).notes, groups)

    def predictors(
        self, labels: list[str], others: Mapping[str, Predictor], extents: Extents
    ) -> Mapping[str, Predictor]:
        """Of all the groups that were fitted, given those of the others."""
        if not self.members:
            return others
        return _Predictors(
            [label for label in labels if label in others or label in self.members], others, self, extents
        )


class _ByLabel(Mapping[str, Value]):
    def __init__(
        self, labels: list[str], others: Mapping[str, Value], stacked: StackedGroups, extents: Extents
    ) -> None:
        self.labels = labels
        self.others = others
        self.stacked = stacked
        self.extents = extents

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, label: object) -> bool:
        return label in self.others or label in self.stacked.members


class _Results(_ByLabel[FitResult | SkippedFit]):
    @property
    def pattern(self) -> FitResult:
        pattern = self.others[self.stacked.pattern]
        assert isinstance(pattern, FitResult)
        return pattern

    def __getitem__(self, label: str) -> FitResult | SkippedFit:
        if label in self.others:
            return self.others[label]
        stack, place, seconds = self.stacked.members[label]
        pattern = self.pattern
        run = replace(pattern.solver.run, seconds=seconds, gap=float(stack.fits.gap[place]))
        return replace(
            pattern,
            rows=self.extents.rows_of(label),
            coefficients=dict(zip(pattern.coefficients, stack.coefficients(place), strict=True)),
            statistics=stack.statistics(place),
            curvature=stack.curvature(place),
            solver=replace(pattern.solver, run=run, refined=False),
        )


class _Predictors(_ByLabel[Predictor]):
    def __getitem__(self, label: str) -> Predictor:
        if label in self.others:
            return self.others[label]
        stack, place, _ = self.stacked.members[label]
        negated_least, greatest = self.extents.extent(label).extremes
        return replace(
            self.others[self.stacked.pattern],
            centre=stack.fits.centre[place],
            centred=stack.fits.centred[place],
            covariance=stack.covariance(place),
            least=-negated_least,
            greatest=greatest,
        )


@dataclass(frozen=True)
class _StackedFitSet(FitSet):
    """Answers what it can without making the groups' whole results."""

    groups: _Results

    @property
    def converged(self) -> bool:
        return FitSet(self.by, [], self.groups.others).converged

    def terms(self, label: str) -> tuple[Mapping[str, Coefficient], Status]:
        if label in self.groups.others:
            return super().terms(label)
        stack, place, _ = self.groups.stacked.members[label]
        return dict(zip(self.groups.pattern.coefficients, stack.coefficients(place), strict=True)), Status.CONVERGED
