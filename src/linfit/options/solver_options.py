"""Options that choose a solver, tune it and stop it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias, Union

from linfit.errors import UsageError
from linfit.options.flag import BELOW_ONE, NOT_NEGATIVE, POSITIVE, Checked, Flag, between

if TYPE_CHECKING:
    from linfit.solvers import Solver

Solvers: TypeAlias = Union[str, "Solver", Sequence[Union[str, "Solver"]], None]

# Solvers declare these as their own fields, so that `-s gd:learning_rate=0.1` is checked like the flag.
LearningRate = Annotated[
    float | None, Flag("Solver", "Step size η. Default: from the curvature.", float, "X", valid=POSITIVE)
]
MomentumWeight = Annotated[
    float | None,
    Flag(
        "Solver",
        "Momentum β. Default: from the curvature, or 0.9 with batches or a given learning rate.",
        float,
        "X",
        valid=BELOW_ONE,
    ),
]
BatchSize = Annotated[int | None, Flag("Solver", "Rows in each stochastic update.", int, "N", valid=between(1, 10**12))]
Decay = Annotated[
    float | None, Flag("Solver", "d in η/(1 + d·k). Default: from the curvature.", float, "X", valid=POSITIVE)
]
Schedule = Annotated[
    str | None,
    Flag(
        "Solver",
        "Step sizes: constant, decay or line-search.",
        metavar="RULE",
        choices=("constant", "decay", "line-search"),
    ),
]


@dataclass(frozen=True, kw_only=True)
class SolverOptions(Checked):
    solver: Annotated[
        Solvers,
        Flag("Solver", "NAME[:key=value,...] or ./file.py:Class. See linfit solvers.", str, "NAME", "-s", many=True),
    ] = None
    learning_rate: LearningRate = None
    schedule: Schedule = None
    decay: Decay = None
    momentum: MomentumWeight = None
    batch_size: BatchSize = None
    max_iter: Annotated[
        int | None, Flag("Solver", "Most iterations. Default: by their cost.", int, "N", valid=POSITIVE)
    ] = None
    tol: Annotated[float | None, Flag("Solver", "Threshold of the stop rule.", float, "X", valid=NOT_NEGATIVE)] = None
    stop: Annotated[
        Literal["gap", "gradient", "step", "loss"],
        Flag(
            "Solver",
            "Stop on gap, gradient, step or loss.",
            metavar="RULE",
            choices=("gap", "gradient", "step", "loss"),
        ),
    ] = "gap"
    norm: Annotated[
        Literal["l1", "l2", "max"],
        Flag("Solver", "Of gradient and step: l1, l2 or max.", metavar="NORM", choices=("l1", "l2", "max")),
    ] = "l2"
    init: Annotated[
        str | Sequence[float] | Mapping[str, float] | None,
        Flag("Solver", "Start: zeros, random, 20,0.5 or T=0.5.", metavar="START"),
    ] = None
    seed: Annotated[
        int, Flag("Solver", "Seed of shuffles, folds and starts.", int, "N", valid=between(0, 2**32 - 1))
    ] = 0
    textbook: Annotated[bool, Flag("Solver", "Run the rule as printed, on raw columns.", bool)] = False
    memory: Annotated[str | int, Flag("Scale", "Room for encoded rows; the rest go to disk.", metavar="SIZE")] = "512MB"

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.memory_bytes

    @property
    def memory_bytes(self) -> int:
        size = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([kmgt]?)i?b?", str(self.memory).strip().lower())
        if size is None:
            raise UsageError(f"--memory cannot be {self.memory}: give a size such as 500MB or 2GB.")
        return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))
