"""Each input row's fitted value, residual and influence."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from linfit.design.block import Block
from linfit.design.selection import Selection
from linfit.estimation.estimate import Influence
from linfit.estimation.group_fit import GroupFit
from linfit.numerics.linalg import Floats, Integers
from linfit.reading.table import Place
from linfit.solvers._driver import Status
from linfit.summary.dataset import Dataset

RESIDUAL_COLUMNS = Influence._fields


class ResidualChunk(NamedTuple):
    file: str
    lines: Integers
    values: Floats  # `RESIDUAL_COLUMNS`, which are NaN in unused rows


def residuals(dataset: Dataset, fits: Mapping[str, GroupFit]) -> Iterator[ResidualChunk]:
    plans = {label: fit.terms.blocks for label, fit in fits.items() if fit.solution.status is not Status.DIVERGED}

    def compute(selection: Selection, blocks: Iterator[tuple[str, Block]]) -> tuple[tuple[int, int], Integers, Floats]:
        lines = selection.all_lines
        values = np.full((len(lines), len(RESIDUAL_COLUMNS)), np.nan)
        for label, block in blocks:
            values[lines.searchsorted(block.lines)] = np.column_stack(fits[label].estimate.influence(block))
        return selection.key, lines, values

    for key, lines, values in dataset.stream(plans, compute, "residuals"):
        name, first = dataset.source.line(Place(key, 0))
        yield ResidualChunk(name, first + lines, values)
