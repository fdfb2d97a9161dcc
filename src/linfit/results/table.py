"""The result of `table`: saved models side by side."""

from dataclasses import dataclass

from linfit.notes import Note
from linfit.results.fit import FitResult
from linfit.results.nesting import NestedTest
from linfit.results.record import Record, to_record


@dataclass(frozen=True)
class Comparison:
    """The test between two columns of the table."""

    smaller: str
    larger: str
    test: NestedTest


@dataclass(frozen=True)
class ModelTable:
    records: dict[str, Record]  # of each file, as it was saved
    columns: dict[str, FitResult]  # one for each file, or for each of its groups
    terms: list[str]  # those to show, in order
    comparisons: list[Comparison]
    notes: list[Note]

    @property
    def record(self) -> Record:
        """What `--format json` prints."""
        tests = [{"smaller": each.smaller, "larger": each.larger, **to_record(each.test)} for each in self.comparisons]
        return {"models": self.records, "tests": tests, "notes": self.notes}
