"""Choose the rows of a chunk that a fit uses, and sort them by group."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.design.design import Design
from linfit.design.frame import Frame
from linfit.errors import quoted
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.table import RowFault, Table
from linfit.reading.values import Levels

ONLY_GROUP = ""


@dataclass
class Selection:
    everything: Frame
    absent: dict[str, Mask]
    incomplete: Mask
    groups: Levels
    rows: Integers  # those that are used, in the file's order

    @classmethod
    def of(cls, design: Design, table: Table, refuse_missing: bool = False) -> "Selection":
        frame = Frame.decode(design, table, design.numbers, design.texts)
        absent, count = frame.absent(refuse_missing), len(table.lines)
        incomplete = np.logical_or.reduce([np.zeros(count, bool), *absent.values()])
        used = ~incomplete
        if design.weights is not None:
            weights = frame.numbers[design.weights]
            if (weights < 0).any():
                row = int((weights < 0).argmax())
                message = f"column {quoted(design.weights)} holds {weights[row]:g}, but a weight cannot be negative."
                raise RowFault(table.lines[row], f"{message} Fix it, or make it 0.")
            used &= weights > 0
        groups = Levels.of(np.zeros(count, np.int32), [ONLY_GROUP]) if design.by is None else frame.levels[design.by]
        return cls(frame, absent, incomplete, groups, np.flatnonzero(used))

    def sorted(self, *keys: Integers) -> tuple[Frame, Integers]:
        """The used rows by group and then by these keys (one for each used row), with their order."""
        keys = (self.groups.codes[self.rows], *keys) if len(self.groups.names) > 1 else keys
        if not keys and len(self.rows) == len(self.incomplete):
            return self.everything, self.rows
        order = np.lexsort(keys[::-1]) if keys else np.arange(len(self.rows))
        return self.everything.take(self.rows[order]), order

    def runs(self, order: Integers) -> Iterator[tuple[str, int, int]]:
        """Each group with the range of its sorted rows."""
        codes = self.groups.codes[self.rows[order]]
        starts = starts_of(codes).tolist()
        for start, stop in zip(starts, [*starts[1:], len(codes)], strict=False):
            yield self.groups.names[codes[start]], start, stop


def starts_of(*keys: Integers) -> Integers:
    """Where each run of equal keys starts."""
    changed = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.append(len(keys[0]) > 0, changed))


def weights_of(frame: Frame) -> Floats | None:
    return None if frame.design.weights is None else frame.numbers[frame.design.weights]
