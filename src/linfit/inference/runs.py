"""What `fit` and `compare` both say of a solver's run."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.solving import GroupFit
from linfit.estimation.terms import KeptTerms
from linfit.numerics.linalg import Floats
from linfit.objectives.coordinates import Coordinates
from linfit.objectives.problem import Problem
from linfit.solvers._driver import Solution, Status
from linfit.solvers._solution import SMALL_MODEL, Point, Trace
from linfit.solvers._solver import Convergence, Solver


@dataclass(frozen=True)
class Iterations:
    """How an iterative solver converged. The predicted and observed rates are factors on the gap in each iteration."""

    stochastic: bool
    learning_rate: float
    stable_learning_rate: float | None
    predicted_rate: float | None
    observed_rate: float | None
    convergence: list[Point]
    eigenvalue_seconds: float | None = None  # that it spent, in set-up or among its steps, to choose a step size


@dataclass(frozen=True)
class Decline:
    """The way in which an iterative solver's gap falls."""

    convergence_order: Convergence
    observed_power: float | None  # of a sublinear run: p, where the gap fell like 1/iterationᵖ
    rate_is_bound: bool  # whether the predicted rate is only the worst case

    @classmethod
    def of(cls, solver: Solver, solution: Solution) -> "Decline | None":
        if solver.direct:
            return None
        sublinear = solution.convergence is Convergence.SUBLINEAR
        return cls(solution.convergence, solution.trace.observed_power if sublinear else None, solver.rate_is_bound)


@dataclass(frozen=True)
class RunSummary:
    """How a run ended, and what its steps cost."""

    status: Status
    reason: str | None
    iterations: int
    passes: float  # 1 for the summary, plus the solver's own
    seconds: float
    gap: float
    options: dict[str, Any]
    iterative: Iterations | None = field(default=None, metadata={"inline": True})

    @classmethod
    def of(cls, problem: Problem, solver: Solver, solution: Solution) -> "RunSummary":
        trace = solution.trace
        iterative = None
        if not solver.direct:
            iterative = Iterations(
                solver.stochastic,
                trace.points[min(1, len(trace.points) - 1)].learning_rate,
                solver.stable_rate(problem),
                solver.predicted_rate(problem),
                solution.observed_rate,
                trace.spaced(),
                sum(solution.set_up.values()) if "spectrum" in solution.set_up else solution.eigenvalue_seconds or None,
            )
        options = {key: value for key, value in asdict(solver).items() if value is not None}
        passes = 1 + solution.passes
        return cls(
            solution.status,
            solution.reason,
            solution.iterations,
            passes,
            solution.seconds,
            solution.gap,
            options,
            iterative,
        )

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED


@dataclass(frozen=True, eq=False)
class History:
    """A solver's trace, with what it takes to read its points as coefficients."""

    trace: Trace
    terms: KeptTerms
    coordinates: Coordinates
    choice: SolverChoice

    @classmethod
    def of(cls, fit: GroupFit) -> "History":
        return cls(fit.solution.trace, fit.terms, fit.problem.coordinates, fit.choice)

    def coefficients(self) -> dict[str, Floats]:
        """Each term's value at each of the trace's points. Only a small model keeps them."""
        if len(self.terms.labels) > SMALL_MODEL or not self.trace.path:
            return {}
        with np.errstate(all="ignore"):  # a diverged run overflows
            values = np.array([coefficients_at(self.terms, self.coordinates, w) for w in self.trace.path])
        return dict(zip(self.terms.labels, values.T, strict=True))


def coefficients_at(terms: KeptTerms, coordinates: Coordinates, w: Floats) -> Floats:
    """A solver's point as the coefficients that are reported, in the order of `terms.labels`."""
    values = terms.basis.coefficients(coordinates.centred(w))
    return values if terms.intercept else values[1:]
