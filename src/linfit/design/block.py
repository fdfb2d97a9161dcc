"""Rows of the model matrix, as every pass after the first sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from linfit.numerics.linalg import Floats, Integers
from linfit.reading.values import Levels

Result = TypeVar("Result")


@dataclass(frozen=True)
class Block:
    """The used rows of one group in one chunk, on the terms of its fit."""

    x: Floats
    y: Floats
    weights: Floats
    chunk: tuple[int, int]
    lines: Integers
    x_low: Floats | None = None  # the rounding errors of x, where they were asked for
    offset: Floats | None = None  # what joins the linear predictor with no coefficient
    folds: Integers | None = None  # each row's cross-validation fold, counted from 0
    levels: Mapping[str, Levels] = field(default_factory=dict)  # of the cluster, unit and absorbed columns
    times: Floats | None = None
    weighted: bool = True  # if not, all weights are 1
    absorbed_y: Floats | None = None  # what absorbed effects took out of y
    projected: Floats | None = None  # under instruments: the fit of x to them

    def take(self, rows: Integers) -> "Block":
        """These rows alone."""
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, levels={name: each.take(rows) for name, each in self.levels.items()}, **arrays)


class Pass(Protocol, Generic[Result]):
    """A computation over all rows. Blocks are mapped in any order and merged in the file's."""

    def map(self, block: Block) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...
