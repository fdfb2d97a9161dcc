"""Later passes: hand each group's used rows, on the terms of its fit, to a computation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit.design.block import Block, Pass
from linfit.design.design import Design
from linfit.design.frame import Layout
from linfit.design.selection import Selection, weights_of
from linfit.numerics.linalg import Integers
from linfit.reading.table import Request, Table

_EXACT_ROWS = 2048  # twofold arithmetic makes many temporaries, which should stay in the cache


def blocks(
    design: Design, layouts: Mapping[str, Layout], table: Table, exact: bool = False
) -> Iterator[tuple[str, Block, Integers]]:
    """Each block with its group and the places of its rows in the table."""
    selection = Selection.of(design, table)
    frame, order = selection.sorted()
    target, weights = frame.compute(design.response), weights_of(frame)
    for label, start, stop in selection.runs(order):
        layout = layouts.get(label)
        if layout is None:
            continue
        height = max(_EXACT_ROWS, layout.width)
        small = (slice(first, min(first + height, stop)) for first in range(start, stop, height))
        for rows in small if exact else layout.blocks(start, stop):
            x, low = frame.exact_matrix(layout, rows) if exact else (frame.matrix(layout, rows), None)
            clusters = None
            if design.cluster is not None:
                codes, names = frame.levels[design.cluster].codes, frame.levels[design.cluster].names
                clusters = (codes[rows], names)
            each = np.ones(len(x)) if weights is None else weights[rows]
            block = Block(x, target[rows], each, table.key, frame.lines[rows], low, clusters=clusters)
            yield label, block, selection.rows[order[rows]]


@dataclass(frozen=True)
class Revisit:
    """A job that runs one `Pass` for each group."""

    design: Design
    request: Request
    layouts: Mapping[str, Layout]
    passes: Mapping[str, Pass[Any]]
    exact: bool = False

    def map(self, table: Table) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for label, block, _ in blocks(self.design, self.layouts, table, self.exact):
            self.merge(found, {label: self.passes[label].map(block)})
        return found

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        for label, result in second.items():
            first[label] = self.passes[label].merge(first[label], result) if label in first else result
        return first
