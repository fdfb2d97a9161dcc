"""Rows of the model matrix, as every pass after the first sees them."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from linfit.numerics.linalg import Floats, Integers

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
    clusters: tuple[Integers, list[str]] | None = None


class Pass(Protocol, Generic[Result]):
    """A computation over all rows. Blocks are mapped in any order and merged in the file's."""

    def map(self, block: Block) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...
