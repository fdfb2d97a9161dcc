"""What a user should know about the rows that were scored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from linfit.errors import counted, listed, quoted
from linfit.inference.accuracy import ErrorSums
from linfit.notes import Note, note, warning


@dataclass
class Observations:
    """Counts of the rows so far, by what happened to them. Counters are by the column or term that caused it."""

    rows: int = 0
    unscored: int = 0
    extrapolated: int = 0
    unidentified: int = 0  # whose absorbed levels never occurred in one connected set
    unbounded: int = 0  # scored, but with no interval
    overflowed: int = 0
    other_classes: Counter[str] = field(default_factory=Counter)  # targets that are neither of the model's two
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    unrelated: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # an unseen level of each column
    errors: dict[str, ErrorSums] = field(default_factory=dict)  # by group, or all under one label

    def add(self, other: "Observations") -> None:
        for name in (
            "rows",
            "unscored",
            "extrapolated",
            "unidentified",
            "unbounded",
            "overflowed",
            "other_classes",
            "missing",
            "unseen",
            "outside",
            "unrelated",
        ):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.examples = other.examples | self.examples
        for label, sums in other.errors.items():
            self.errors[label] = self.errors[label].merged(sums) if label in self.errors else sums

    @property
    def why_unscored(self) -> str:
        examples = listed(f"{quoted(level)} in {quoted(name)}" for name, level in self.examples.items())
        causes = {
            f"missing values in {_by_cause(self.missing)}": self.missing.total(),
            f"unseen levels in {_by_cause(self.unseen)}, such as {examples}": self.unseen.total(),
            f"absorbed levels that no training rows connect ({self.unidentified:,})": self.unidentified,
            f"not estimable, as they break the dependence of {_by_cause(self.unrelated)}": self.unrelated.total(),
        }
        return "; ".join(text for text, count in causes.items() if count)

    def notes(self) -> Iterator[Note]:
        if self.unscored:
            text = f"no prediction for {self.unscored:,} of {counted(self.rows, 'row')}: {self.why_unscored}."
            yield warning(text) if self.unseen or self.unidentified or self.unrelated.total() else note(text)
        if self.extrapolated:
            yield note(f"{counted(self.extrapolated, 'row')} outside the training range of {_by_cause(self.outside)}.")
        if self.overflowed:
            yield warning(
                f"the prediction or its interval is too large for a number in {counted(self.overflowed, 'row')}."
            )
        if self.other_classes:
            yield warning(
                f"the scores leave out rows of a class that the model lacks: {_by_cause(self.other_classes)}."
            )
        if self.unbounded:
            rows = counted(self.unbounded, "row")
            yield note(f"no interval for {rows}, whose fit has no errors or whose weight is not positive.")


def _by_cause(counts: Counter[str]) -> str:
    return listed(f"{quoted(name)} ({count:,})" for name, count in counts.items() if count)
