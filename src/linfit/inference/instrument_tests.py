"""How strong the instruments are, and whether they agree. Both tests allow for what the fit's own errors allow."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit.design.blocks import Block
from linfit.errors import Note, listed, quoted, warning
from linfit.estimation.estimate import Estimate
from linfit.estimation.instruments import Instrumentation
from linfit.estimation.solving import GroupFit
from linfit.inference.blind import Summed, blind_directions
from linfit.inference.clustered import Clustered
from linfit.inference.distributions import StudentT, chi_squared_tail
from linfit.inference.sandwich import Sandwich
from linfit.inference.standard_errors import kind_of_errors, sandwich_for
from linfit.inference.wald import Covariance, Estimates
from linfit.numerics.linalg import Floats, back_substitute, lengths, triangle
from linfit.summary.dataset import Dataset

_WEAK = 10  # Staiger and Stock's rule for the first-stage F
_EXACT = 1e20  # only rounding is left unexplained


@dataclass(frozen=True)
class FirstStage:
    """The test that the instruments add nothing to the exogenous terms."""

    f: float
    p_value: float
    df: int
    df_residual: int
    classical_f: float | None = None


@dataclass(frozen=True)
class Overidentification:
    """The test that all instruments give the same estimates."""

    statistic: float
    p_value: float
    df: int


@dataclass(frozen=True)
class InstrumentChecks:
    """With more instruments than endogenous terms, classical errors have Sargan's test, and others Hansen's."""

    first_stage: dict[str, FirstStage]
    sargan: Overidentification | None
    hansen: Overidentification | None
    notes: list[Note]


def check_instruments(
    dataset: Dataset, fits: Mapping[str, GroupFit], se: str | None, lags: int | None
) -> dict[str, InstrumentChecks]:
    """Under a sandwich it takes a pass."""
    stages = {
        label: _Stages.of(fit, fit.instrumentation, se, lags) for label, fit in fits.items() if fit.instrumentation
    }
    passes = {
        label: (each.found.whitened, each.regressions) for label, each in stages.items() if each.regressions.sandwiches
    }
    sums = dataset.run(passes, "first stage")
    clustered = {
        label: Summed(replace(fits[label].terms.data, blocks=plan.then(_instruments_as_terms)), first, sums[label][0])
        for label, (plan, regressions) in passes.items()
        if isinstance(first := regressions.sandwiches[0], Clustered)
    }
    blind = blind_directions(dataset, clustered)
    return {label: each.checks(sums.get(label, []), blind.get(label, ())) for label, each in stages.items()}


def _instruments_as_terms(block: Block) -> Block:
    assert block.projected is not None
    return replace(block, x=block.projected, projected=None)


@dataclass(frozen=True, eq=False)
class _Regressions:
    """Of some weighted sums of the terms and the target, on the exogenous terms and the instruments."""

    multipliers: Floats  # a column for each
    sandwiches: Sequence[Sandwich[Any]]

    def map(self, block: Block) -> list[Any]:
        targets = np.column_stack([block.x, block.y]) @ self.multipliers
        block = _instruments_as_terms(block)
        return [each.map(replace(block, y=y)) for each, y in zip(self.sandwiches, targets.T, strict=True)]

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        return [each.merge(*pair) for each, *pair in zip(self.sandwiches, first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class _Stages:
    """The regressions of each endogenous term, and last of the residual, in orthonormal columns."""

    fit: GroupFit
    found: Instrumentation
    classical: list[Estimates]
    regressions: _Regressions

    @classmethod
    def of(cls, fit: GroupFit, found: Instrumentation, se: str | None, lags: int | None) -> "_Stages":
        multipliers = np.eye(found.rotated.shape[1])[:, [*found.endogenous, -1]]
        multipliers[fit.terms.kept, -1] = -fit.estimate.centred[1:]
        rotated = found.rotated @ multipliers
        bread = np.diag([fit.terms.summary.weight**-0.5, *np.ones(found.rank)])[:, 1 - fit.terms.intercept :]
        kind = kind_of_errors(fit, se)
        classical = []
        sandwiches = []
        for place, column in enumerate(rotated.T):
            values = np.append(0, column[: found.rank])
            sse = float(column[found.rank :] @ column[found.rank :])
            estimate = Estimate(
                values, np.zeros(found.rank), sse, fit.estimate.count, None, bread, fit.estimate.absorbed
            )
            covariance = Covariance.classical(estimate)
            classical.append(Estimates(values, covariance))
            if kind and estimate.df > 0 and place < len(found.endogenous):
                sandwiches.append(sandwich_for(fit, estimate, covariance, kind, lags, [""] * found.rank))
            elif kind and estimate.df > 0:  # the moments' own spread, about zero
                moments = replace(estimate, centred=0 * values)
                plain = "hc1" if kind.startswith("hc") else kind
                sandwiches.append(sandwich_for(fit, moments, covariance, plain, lags, corrected=False))
        return cls(fit, found, classical, _Regressions(multipliers, sandwiches))

    def checks(self, sums: Sequence[Any], blind: tuple[Floats, ...]) -> InstrumentChecks:
        """A covariance that had to be repaired, or is `blind` to some of the instruments, gives no test."""
        robust = []
        for estimates, sandwich, each in zip(self.classical, self.regressions.sandwiches, sums, strict=False):
            found = (replace(sandwich, blind=blind) if isinstance(sandwich, Clustered) else sandwich).uncertainty(each)
            robust.append(replace(estimates, covariance=None if found.repaired else found.covariance))
        instruments = slice(1 + self.found.exogenous_rank, None)
        *terms, residual = (each.rows(instruments) for each in robust or self.classical)
        stages = {
            self.fit.terms.data.names[column]: self._first_stage(own, classical.rows(instruments))
            for column, own, classical in zip(self.found.endogenous, terms, self.classical, strict=False)
        }
        df = len(residual.values) - len(terms)
        test = None
        if df > 0 and self.fit.converged:
            statistic = _hansen(terms, residual) if robust else self._sargan(residual)
            test = Overidentification(statistic, chi_squared_tail(statistic, df), df)
        notes = [*self.found.notes, *self._notes(stages)]
        return InstrumentChecks(stages, None if robust else test, test if robust else None, notes)

    def _first_stage(self, own: Estimates, classical: Estimates) -> FirstStage:
        assert classical.covariance is not None
        df = len(own.values)
        with np.errstate(divide="ignore"):
            classical_f = float(own.values @ own.values / np.square(classical.covariance.sigma) / df)
        distribution = (own.covariance or classical.covariance).distribution
        assert isinstance(distribution, StudentT)
        is_classical = own.covariance is not None and not own.covariance.sandwich
        f = classical_f if is_classical or classical_f > _EXACT else own.wald() / df
        return FirstStage(f, distribution.test(f * df, df).p_value, df, int(distribution.df), classical_f)

    def _sargan(self, residual: Estimates) -> float:
        """R² of the residuals on the instruments, times the rows that absorbed effects leave."""
        estimate = self.fit.estimate
        return (
            (estimate.count - estimate.absorbed) * float(residual.values @ residual.values) / (estimate.sse or math.nan)
        )

    def _notes(self, stages: Mapping[str, FirstStage]) -> Iterator[Note]:
        consequence = "so the estimates lean towards least squares and their errors run too small."
        if exact := [quoted(name) for name, stage in stages.items() if stage.f > _EXACT]:
            yield warning(f"the first stage fits {listed(exact)} exactly, so the instruments correct nothing.")
        if untested := [quoted(name) for name, stage in stages.items() if math.isnan(stage.f)]:
            yield warning(f"these errors give no test of the first stage of {listed(untested)}, which may be weak.")
        if weak := [f"{quoted(name)} (F = {stage.f:.3g})" for name, stage in stages.items() if stage.f < _WEAK]:
            yield warning(
                f"the instruments are weak for {listed(weak)}: the first-stage F is below {_WEAK}, {consequence}"
            )
        elif len(stages) > 1 and (joint := self._cragg_donald()) < _WEAK:
            yield warning(
                f"the instruments are weak for the endogenous terms together: the Cragg-Donald F is {joint:.3g}, "
                f"{consequence}"
            )

    def _cragg_donald(self) -> float:
        found = self.found
        df_residual = self.fit.estimate.count - found.rank - self.fit.terms.intercept - self.fit.estimate.absorbed
        explained = found.rotated[found.exogenous_rank : found.rank, found.endogenous]
        unexplained = found.rotated[found.rank :, found.endogenous]
        ratio = float(np.linalg.norm(unexplained @ np.linalg.pinv(explained), 2)) ** 2
        return df_residual / len(explained) / ratio if ratio else math.inf


def _hansen(terms: Sequence[Estimates], residual: Estimates) -> float:
    """The least value, over all coefficients, of the moments' Wald statistic: that of the two-step GMM fit."""
    if residual.covariance is None or math.isnan(residual.wald()):
        return math.nan
    moments = np.column_stack([*(each.values for each in terms), residual.values])
    weighted = back_substitute(triangle(residual.covariance.root.T), moments, transposed=True)
    return float(lengths(triangle(weighted)[len(terms) :, -1:])[0]) ** 2
