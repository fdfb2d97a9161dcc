"""What became of the rows that were read."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RowCounts:
    """`read` is the sum of the others. The last three are None unless the model has conditions or absorbed effects."""

    read: int = 0
    used: int = 0
    missing: int = 0
    zero_weight: int = 0
    filtered: int | None = None
    held_out: int | None = None
    singletons: int | None = None

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.read + other.read,
            self.used + other.used,
            self.missing + other.missing,
            self.zero_weight + other.zero_weight,
            _plus(self.filtered, other.filtered),
            _plus(self.held_out, other.held_out),
            _plus(self.singletons, other.singletons),
        )

    @property
    def kept(self) -> int:
        """By the conditions."""
        return self.read - (self.filtered or 0) - (self.held_out or 0)


def _plus(first: int | None, second: int | None) -> int | None:
    return second if first is None else first + (second or 0)
