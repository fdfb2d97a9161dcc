"""End promptly on Ctrl-C, SIGTERM and SIGHUP, and leave no draft behind.

Python runs a handler only between its own instructions, and one factorisation can take a minute. So a thread also
hears of each signal, and ends the process itself if the handler has not done so in time.
"""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from linfit.files import remove_drafts

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_KILLED = 128  # plus the signal's number, as a shell reports it
_GRACE_SECONDS = 0.5
_DASK_GRACE_SECONDS = 5.0  # its workers have folders of their own to remove
_SHOW_CURSOR = b"\x1b[?25h"  # which the progress bar hides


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
    sys.exit(_KILLED + number)


def _watch(heard: socket.socket) -> None:
    while (number := heard.recv(1)[0]) not in _SIGNALS:
        pass
    time.sleep(_DASK_GRACE_SECONDS if "distributed" in sys.modules else _GRACE_SECONDS)
    remove_drafts()
    with suppress(OSError):
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)
    os._exit(_KILLED + number)
