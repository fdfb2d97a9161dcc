"""What became of the rows that were read."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RowCounts:
    """`read` is the sum of the others. The last four are None where they do not apply."""

    read: int = 0
    used: int = 0
    missing: int = 0
    zero_weight: int = 0
    filtered: int | None = None
    held_out: int | None = None
    singletons: int | None = None
    totals: int | None = None

    @property
    def kept(self) -> int:
        """By the conditions, of those that are no totals."""
        return self.read - (self.filtered or 0) - (self.held_out or 0) - (self.totals or 0)
