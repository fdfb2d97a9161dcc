"""The contract between a solver and the driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from linfit.errors import UsageError
from linfit.numerics.compiled import can_compile
from linfit.numerics.linalg import Floats, Integers
from linfit.objectives.problem import Problem
from linfit.options.objective import KINKED, LOSSES

ALL_LOSSES = frozenset(LOSSES)
SMOOTH_LOSSES = ALL_LOSSES.difference(KINKED)


class Step(NamedTuple):
    """One iterate. The driver may keep `w`, so a solver must not change it afterwards."""

    w: Floats
    learning_rate: float | None = None
    passes: float = 0  # over the rows in this iteration, if more than the problem counted
    dual: Floats | None = None  # under a quantile loss: a value in [q − 1, q] for each row, as evidence
    updates: Floats | None = None  # of a small stochastic run: a row for the point after each update in this epoch
    batches: Sequence[Integers] = ()  # the numbers of the rows that each of those updates used


class Breakdown(Exception):
    """Raised by a solver that cannot go on; the message becomes the run's reason."""


class Unsupported(UsageError):
    """Raised by a solver that cannot take the problem. A race skips it, and gives the message as the reason."""


class Convergence(StrEnum):
    """How the gap falls near the minimum."""

    SUBLINEAR = "sublinear"  # like a power of the number of iterations
    LINEAR = "linear"  # by a steady factor in each iteration
    SUPERLINEAR = "superlinear"  # by an ever smaller factor


@dataclass(frozen=True)
class Solver(ABC):
    """A frozen dataclass whose fields are its options. It proposes; it never decides when to stop."""

    rule: ClassVar[str] = ""
    accepts: ClassVar[frozenset[str]] = frozenset({"squared", "ridge"})
    aliases: ClassVar[tuple[str, ...]] = ()
    rank: ClassVar[int] = 1000  # its place in lists, and as a default for the objectives it accepts
    direct: ClassVar[bool] = False
    refined: ClassVar[bool] = False  # whether `fit` may polish its answer in twofold precision
    coordinatewise: ClassVar[bool] = False  # whether its path runs along the axes
    second_order: ClassVar[bool] = False  # whether it has asked for `problem.expansion` at each iterate that it yields
    stepped: ClassVar[bool] = True  # false for another library's solver, which runs only if it is named
    summarised: ClassVar[bool] = True  # whether it uses the summary, and so pays for it in a race

    @abstractmethod
    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        """Yield one iterate for each iteration, for as long as the driver asks."""

    @property
    def stochastic(self) -> bool:
        """Whether it steps on a few rows at a time, so that an iteration is an epoch."""
        return False

    @property
    def reads_rows(self) -> bool:
        """Whether it needs the rows stored under any loss."""
        return self.stochastic

    @property
    def interpreted(self) -> bool:
        """Whether Python runs an inner loop that the `fast` extra would compile."""
        built_in = type(self).__module__.startswith(f"{__package__}.")
        return built_in and (self.stochastic or self.coordinatewise) and not can_compile()

    @property
    def takes(self) -> frozenset[str]:
        """As much of `accepts` as its options leave."""
        return self.accepts

    @property
    def convergence(self) -> Convergence:
        return Convergence.SUBLINEAR if self.stochastic else Convergence.LINEAR

    @property
    def rate_is_bound(self) -> bool:
        """Whether `predicted_rate` is only the worst case."""
        return False

    def prepare(self, problem: Problem) -> None:  # noqa: B027
        """Load or compile what `steps` needs, outside the clock."""

    def resolved(self, problem: Problem) -> dict[str, Any]:
        """Its options, with the defaults that it chooses for this problem. Giving them repeats the run."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    def predicted_rate(self, problem: Problem) -> float | None:
        """The factor by which theory says the gap shrinks each iteration, if there is one."""
        return None

    def stable_rate(self, problem: Problem) -> float | None:
        """The learning rate above which it can diverge, if there is one."""
        return None
