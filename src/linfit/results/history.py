"""A run iteration by iteration, for --trace and for pictures."""

from dataclasses import dataclass

import numpy as np

from linfit.estimation.group_fit import GroupFit
from linfit.estimation.solver_choice import SolverChoice
from linfit.estimation.terms import KeptTerms
from linfit.inference.working import coefficients_at
from linfit.numerics.linalg import Floats
from linfit.objectives.coordinates import Coordinates
from linfit.solvers._trace import SMALL_MODEL, Trace


@dataclass(frozen=True)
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
