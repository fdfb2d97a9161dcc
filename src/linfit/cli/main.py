"""The program, and the one place where faults become messages and exit statuses."""

import gc
import os
import re
import sys
from typing import Any

import typer

from linfit.cli.commands import application
from linfit.cli.messages import say
from linfit.cli.signals import stop_on_signals
from linfit.errors import LinfitError

_YOUNG_OBJECTS = 200_000  # importing makes many objects and no garbage, so collect seldom
_INTERRUPTED = 130  # as a shell reports SIGINT
_CLOSED_PIPE = 141  # and SIGPIPE


def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = sys.argv[1:] if arguments is None else arguments
    try:
        app = application(words[0] if words else None)
        status = app(arguments, prog_name="linfit", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except LinfitError as error:
        say("error", str(error))
        return error.exit_status
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except SystemExit as stop:
        return _CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        return _CLOSED_PIPE
    except MemoryError:
        say("error", "out of memory. Use fewer terms or groups, a lower --memory, or fewer --jobs.")
        return 1
    except OSError as error:
        say("error", f"cannot write the output: {error.strerror or error}.")
        return 1
    except Exception as error:
        usage: Any = error  # Typer does not export the base class of its usage errors
        if not hasattr(usage, "format_message"):
            raise
        command = usage.ctx.command_path if getattr(usage, "ctx", None) else "linfit"
        say("error", f"{usage.format_message()} See: {command} --help")
        return 2


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's and SciPy's idle threads would spin
    _forget_unusable_sizes()
    stop_on_signals()
    if sys.stdout is None:
        sys.exit("error: standard output is closed.")
    # Always buffered: under PYTHONUNBUFFERED a short write, as to a full disk, would pass unnoticed.
    sys.stdout = open(1, "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False)  # noqa: SIM115
    status = run()
    try:
        sys.stdout.flush()
    except OSError:  # or Python would complain as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # a last collection would only delay the exit
    sys.exit(status)


def _forget_unusable_sizes() -> None:
    """Rich and Typer trust these variables. Without them, they ask the terminal."""
    for name in ("COLUMNS", "LINES", "TERMINAL_WIDTH"):
        if not re.fullmatch("[1-9][0-9]{0,4}", os.environ.get(name, "")):
            os.environ.pop(name, None)
