"""Everything that goes to standard error: notes, warnings, errors and the progress bar."""

import math
import os
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from linfit.errors import Note, without_secrets
from linfit.report.document import printable

_PATIENCE_SECONDS = 0.7  # quick work shows no bar
_COLOURS = {"note": "2", "warning": "33", "error": "31"}


def say(kind: str, text: str) -> None:
    """One line, so that logs can be searched, except on a terminal."""
    coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    label = f"\x1b[{_COLOURS[kind]}m{kind}:\x1b[0m" if coloured else f"{kind}:"
    lines = [f"{kind}: {printable(without_secrets(text))}"]
    if sys.stderr.isatty():
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        lines = textwrap.wrap(lines[0], width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    print(label + "\n".join(lines).removeprefix(f"{kind}:"), file=sys.stderr)


def tell(notes: Iterable[Note], quiet: bool) -> None:
    sys.stdout.flush()
    for note in notes:
        if note.is_warning or not quiet:
            say(note.severity.value, f"{note.text} {note.excerpt}".rstrip())


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[str, float], None] | None]:
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, began = bar.add_task("", total=None), time.monotonic()

    def update(label: str, share: float) -> None:
        bar.tasks[0].total = None if math.isnan(share) else 1.0
        bar.update(task, description=label, completed=0 if math.isnan(share) else min(share, 0.999))
        if time.monotonic() - began > _PATIENCE_SECONDS and not bar.live.is_started:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
