"""What linfit tells its users: errors, warnings and notes, and the words that they share."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from itertools import accumulate

KILLED = 128  # plus the signal's number, as a shell reports it
_LIST_CHARACTERS = 500
_URL = re.compile(
    r"(://)(?:[^/\s:@]*:(?!\d+[/?#])\S*?@(?=[^@/\s]*(?:[/\s]|$))|[^/\s?]*@)?([^\s?#]*)(?:[?#]\S*?(?=[.,:;')\"]*(?:\s|$)))?"
)


class LinfitError(Exception):
    """A fault that its message explains in full."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))  # other libraries' words may quote a URL


class DataError(LinfitError):
    """The data, the model file or the problem is at fault."""


class Separation(DataError):
    """Some terms tell the target exactly, so a likelihood has no maximum."""


class UsageError(LinfitError):
    """The options are at fault, whatever the data holds."""

    exit_status = 2


class LinfitWarning(UserWarning):
    """The Python API's form of a note that casts doubt on the result."""


@contextmanager
def outside_code(failure: str) -> Iterator[None]:
    """Around a solver that is not linfit's. Its errors and its exits become a message, unless a signal caused them."""
    try:
        yield
    except (Exception, SystemExit) as error:
        killed = isinstance(error, SystemExit) and error.code in range(KILLED + 1, 2 * KILLED)
        if killed or isinstance(error, LinfitError):
            raise
        cause = f"{type(error).__name__}: {error}".rstrip(":. ")
        raise LinfitError(f"{failure}: {cause}.") from error


def without_secrets(text: str) -> str:
    """Each URL in it loses its user, its password, its query and its fragment, any of which may hold a token."""
    return _URL.sub(r"\1\2", text) if "://" in text else text


def quoted(text: str, longest: int = 200) -> str:
    """Put a user's text in quotes, shortened if it would drown the message."""
    return f'"{text}"' if len(text) <= longest else f'"{text[:longest]}..."'


def pasteable(flag: str, value: str) -> str:
    """A flag with its value, as a shell must be given them. A lone mark is quoted so that it can be seen."""
    return f"{flag} '{value}'" if not value.strip(".,:-/") else f"{flag} {shlex.quote(value)}"


def ticked(name: str) -> str:
    """A column's name as a formula or a condition must be given it."""
    return name if name.isidentifier() else f"`{name}`"


def listed(items: Iterable[str], most: int = 12, last: str = "and") -> str:
    """Join items as prose: `a, b and c`. Those past the first `most`, or past a few lines, are only counted."""
    words = list(items)
    fitting = sum(length <= _LIST_CHARACTERS for length in accumulate(map(len, words[:most])))
    most = max(fitting, 1)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Name the nearest known spelling, or else all of them."""
    from difflib import get_close_matches

    names = {each.casefold(): each for each in known}
    if family := [quoted(each) for key, each in names.items() if re.sub(r"\[.*?]", "", key) == name.casefold()]:
        return f"Did you mean {listed(family, most=20)}?"
    if near := get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean {quoted(names[near[0]])}?"
    return f"Choose from {listed(map(quoted, names.values()), most=20)}."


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
