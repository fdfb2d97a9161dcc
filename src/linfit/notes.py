"""What linfit says beside a result."""

from dataclasses import dataclass
from enum import Enum


class Severity(Enum):
    NOTE = "note"  # says what was done
    WARNING = "warning"  # casts doubt on the result, and is therefore shown even under --quiet


@dataclass(frozen=True)
class Note:
    """One message for the user that does not stop the work."""

    severity: Severity
    text: str
    excerpt: str = ""  # from the user's file: it is shown on standard error, and kept out of all that is saved

    @property
    def is_warning(self) -> bool:
        return self.severity is Severity.WARNING

    def about(self, subject: str) -> "Note":
        """The same note, led by the file or group that it concerns."""
        return Note(self.severity, f"{subject}: {self.text}", self.excerpt)


def note(text: str, excerpt: str = "") -> Note:
    return Note(Severity.NOTE, text, excerpt)


def warning(text: str) -> Note:
    return Note(Severity.WARNING, text)
