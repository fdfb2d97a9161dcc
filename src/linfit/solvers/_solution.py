"""What a run leaves behind."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from linfit.numerics.linalg import Floats
from linfit.solvers._solver import Convergence
from linfit.solvers._trace import Progress, Trace

OUT_OF_TIME = "it used all its time"


class Status(StrEnum):
    """How a run ended."""

    RUNNING = "running"
    CONVERGED = "converged"
    MAX_ITER = "max_iter"  # out of iterations or time
    STALLED = "stalled"
    DIVERGED = "diverged"
    SKIPPED = "skipped"  # it never began


@dataclass
class Solution:
    """Where a run ended, why, and at what cost."""

    w: Floats
    status: Status = Status.RUNNING
    reason: str | None = None
    iterations: int = 0
    passes: int = 0
    gap: float = math.inf
    seconds: float = 0.0  # of its steps alone
    eigenvalue_seconds: float = 0.0  # of those, on measuring a curvature that changes
    setup_seconds: float = 0.0  # of loading or compiling code, which no ranking counts
    referee_seconds: float = 0.0
    trace: Trace = field(default_factory=Trace)
    set_up: dict[str, float] = field(default_factory=dict)  # seconds of the problem's shared work that it used, by name
    finish: Progress | None = None  # when its gap came within the finish gap to stay
    value: float = math.nan  # of the objective, in the solver's units
    tolerance: float = math.nan
    budget: int = 0  # of iterations
    convergence: Convergence = Convergence.LINEAR

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def out_of_time(self) -> bool:
        return self.reason == OUT_OF_TIME

    @property
    def observed_rate(self) -> float | None:
        """The factor by which the gap shrank each iteration, for a solver that has a steady one."""
        return self.trace.observed_rate if self.convergence is Convergence.LINEAR else None
