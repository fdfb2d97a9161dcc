"""The contract between a solver and the driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem


class Step(NamedTuple):
    """One iterate. The driver may keep `w`, so a solver must not change it afterwards."""

    w: Floats
    learning_rate: float | None = None
    passes: int = 0  # over the rows, in this iteration
    dual: Floats | None = None  # under a quantile loss: a value in [q − 1, q] for each row, as evidence


class Breakdown(Exception):
    """Raised by a solver that cannot go on; the message becomes the run's reason."""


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

    @abstractmethod
    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        """Yield one iterate for each iteration, for as long as the driver asks."""

    @property
    def stochastic(self) -> bool:
        """Whether it takes its gradients from `problem.rows` instead of the summary."""
        return False

    def prepare(self) -> None:  # noqa: B027
        """Load or compile what `steps` needs, outside the clock."""

    def predicted_rate(self, problem: Problem) -> float | None:
        """The factor by which theory says the gap shrinks each iteration, if there is one."""
        return None

    def stable_rate(self, problem: Problem) -> float | None:
        """The learning rate above which it can diverge, if there is one."""
        return None
