"""Let a pipe be read more than once, by copying it as it goes by."""

import math
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, BinaryIO

from linfit.errors import DataError

_IN_MEMORY = 8 << 20


class Spool:
    """A pipe with a copy of what has been read from it, in a temporary file that has no name.

    With no limit on its `room` the copy is needed. With one it is a spare, and is given up if it does not fit.
    """

    def __init__(self, pipe: BinaryIO, owned: bool = True) -> None:
        self.room: float = math.inf
        self.whole = True
        self._pipe = pipe
        self._copied = 0
        self._copy = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.close = weakref.finalize(self, _close, self._copy, *([pipe] if owned else []))  # even if no source opens

    def replay(self) -> Callable[[int], bytes]:
        """A `read` function that starts from the first byte."""
        if not self.whole:
            raise DataError(
                "the rows are needed again, but there was no room for a copy of the pipe. Pass a file instead."
            )
        position = 0

        def read(size: int) -> bytes:
            nonlocal position
            if position < self._copied:
                self._copy.seek(position)
                data = self._copy.read(size)
            else:
                data = self._pipe.read(size)
                self._keep(data)
            position += len(data)
            return data

        return read

    def _keep(self, data: bytes) -> None:
        if not (self.whole and data):
            return
        if self._copied + len(data) > self.room:
            self._discard()
            return
        try:
            self._copy.seek(self._copied)
            self._copy.write(data)
            self._copy.flush()
            self._copied += len(data)
        except OSError as error:
            self._discard()
            if self.room == math.inf:
                raise DataError(
                    f"cannot keep a copy of the pipe in a temporary file: {error.strerror}. "
                    "Pass a file instead, or set TMPDIR to a folder with more room."
                ) from None

    def _discard(self) -> None:
        self.whole = False
        _close(self._copy)


def _close(*files: IO[bytes]) -> None:
    for file in files:
        with suppress(OSError):  # closing tries once more to write what did not fit
            file.close()
