"""The program: the one place where faults and signals become messages and exit statuses."""

import gc
import os
import re
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

import typer

from linfit.cli.commands import application
from linfit.cli.messages import say
from linfit.errors import KILLED, LinfitError
from linfit.files import remove_drafts

_YOUNG_OBJECTS = 200_000  # importing makes many objects and no garbage, so collect seldom
_INTERRUPTED = 130  # as a shell reports SIGINT
_CLOSED_PIPE = 141  # and SIGPIPE
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_GRACE_SECONDS = 0.5
_DASK_GRACE_SECONDS = 5.0  # its workers have folders of their own to remove
_SHOW_CURSOR = b"\x1b[?25h"  # which the progress bar hides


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


def stop_on_signals() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _unwind)
    heard, told = socket.socketpair()  # Windows takes no pipe here
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=[heard], daemon=True).start()


def _unwind(number: int, frame: object) -> NoReturn:
    for each in _SIGNALS:
        signal.signal(each, lambda *_: None)  # a second signal would cut the tidying short
    sys.exit(KILLED + number)


def _watch(heard: socket.socket) -> None:
    while (number := heard.recv(1)[0]) not in _SIGNALS:
        pass
    time.sleep(_DASK_GRACE_SECONDS if "distributed" in sys.modules else _GRACE_SECONDS)
    remove_drafts()
    with suppress(OSError):
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)
    os._exit(KILLED + number)
