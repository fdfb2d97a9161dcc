"""The bytes of one input: a file, a URL or a pipe, opened as often as needed."""

import glob
import io
import math
import os
import re
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import IO, Any, BinaryIO

import pyarrow as pa

from linfit.errors import DataError, UsageError, without_secrets
from linfit.files import local_path
from linfit.reading import remote
from linfit.reading.compression import compression_of, unpacking

IN_MEMORY = 8 << 20
_BUFFER = 1 << 16
_MAGIC_BYTES = 64
# What Spark, Hadoop and Dask leave beside the parts of a table.
_MARKER = re.compile(
    r"_SUCCESS|_temporary|_delta_log|_spark_metadata|_(common_)?metadata|_(started|committed)_\w+|\..*\.crc"
)


class Spool:
    """A pipe with a copy of what has been read from it, in a temporary file that has no name.

    With no limit on its `room` the copy is needed. With one it is a spare, and is given up if it does not fit.
    """

    def __init__(self, pipe: BinaryIO, owned: bool = True) -> None:
        self.room: float = math.inf
        self.whole = True
        self._pipe = pipe
        self._copied = 0
        self._copy = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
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
            self.discard()
            return
        try:
            self._copy.seek(self._copied)
            self._copy.write(data)
            self._copy.flush()
            self._copied += len(data)
        except OSError as error:
            self.discard()
            if self.room == math.inf:
                raise DataError(
                    f"cannot keep a copy of the pipe in a temporary file: {error.strerror}. "
                    "Pass a file instead, or set TMPDIR to a folder with more room."
                ) from None

    def discard(self) -> None:
        self.whole = False
        _close(self._copy)


def _close(*files: IO[bytes]) -> None:
    for file in files:
        with suppress(OSError):  # closing tries once more to write what did not fit
            file.close()


def expand(names: Iterable[str]) -> list[str]:
    """Replace each glob by its matches, in order. A name that exists is never a pattern."""
    found = [match for name in names for match in _matches(local_path(name))]
    if found.count("-") > 1:
        raise UsageError("standard input (-) can be named only once.")
    return [name for name in found if not _markers(name)] or found


def _markers(name: str) -> set[str]:
    """The steps of a path that show it to be no part of a table."""
    return set() if remote.is_web(name) else set(filter(_MARKER.fullmatch, PurePath(name).parts))


def _matches(name: str) -> list[str]:
    if os.path.lexists(name) or not re.search(r"[*?\[]", name) or remote.is_web(name):
        return [name]
    if remote.is_url(name):
        with failing(name), remote.translated_errors():
            system, pattern = remote.file_system(name)
            matches = [system.unstrip_protocol(path) for path in system.glob(pattern)]
    else:
        matches = glob.glob(name, recursive=True)
        if "**" in name:  # it matches each folder as well as the files in it
            matches = [match for match in matches if not os.path.isdir(match)]
    matches = [match for match in matches if _markers(match) <= _markers(name)]
    if not matches:
        raise DataError(f"no file matches {name}.")
    return sorted(matches)


@contextmanager
def failing(name: str) -> Iterator[None]:
    """Turn what a library raises on a bad input into one message."""
    try:
        yield
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise DataError(f"{name} is not in that encoding ({reason}). Try another --encoding.") from None
    except (OSError, EOFError, ImportError, ValueError, zlib.error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None)
        detail = " ".join(without_secrets(str(error)).split()).rstrip(".")[:200]
        if reason or isinstance(error, FileNotFoundError | ImportError):
            raise DataError(f"cannot read {name}: {reason or detail}.") from None
        raise DataError(f"cannot read {name}: it may be damaged or cut short ({detail}).") from None


class Origin:
    """Where an input's bytes come from. A pipe, or a server that sends only whole files, is read through a spool."""

    def __init__(self, name: str, data: bytes | None = None) -> None:
        path = local_path(name)
        self.name = "standard input" if name == "-" else without_secrets(name)
        self.location = path if remote.is_url(path) else os.path.abspath(path)
        self.data = data
        self.size: int | None = None
        self.spool: Spool | None = None
        self._stamp: object = None
        with failing(self.name):
            if data is None:
                self.spool = self._spool(path)
            with self.raw() as stream:
                self.magic = stream.read(_MAGIC_BYTES)
                if self.spool is None:
                    self.size = stream.seek(0, io.SEEK_END)
            self._stamp = self._stamp or self._current_stamp()
        self.compression = compression_of(self.magic)

    def raw(self) -> BinaryIO:
        if self.spool is not None:
            return reader(self.spool.replay())
        if self.data is not None:
            return io.BytesIO(self.data)
        if remote.is_url(self.location):
            return remote.open_url(self.location, self.size)
        return open(self.location, "rb")

    def seekable(self) -> BinaryIO:
        """For formats that are read from their end."""
        return io.BytesIO(self.raw().read()) if self.spool else self.raw()

    @contextmanager
    def text(self, encoding: str | None, translate: bool) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The text as UTF-8, and the raw stream under it. `translate` turns every line end into LF."""
        with failing(self.name), self.raw() as raw:
            stream = raw if self.compression is None else reader(unpacking(raw, self.compression))
            if encoding or translate:
                errors = "strict" if encoding else "surrogateescape"  # reported later, with their line
                text = io.TextIOWrapper(stream, encoding or "utf-8", errors, None if translate else "")
                stream = reader(lambda size: text.read(max(size // 4, 1)).encode("utf-8", errors))
            yield stream, raw

    def check_unchanged(self) -> None:
        with failing(self.name):
            changed = self._current_stamp() != self._stamp
        if changed:
            raise DataError(f"{self.name} changed while it was being read. Run again once it is complete.")

    def _spool(self, path: str) -> Spool | None:
        """None for an input that can be opened again, and read from any place."""
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise UsageError("- reads standard input, but nothing is piped in.")
            return Spool(sys.stdin.buffer, owned=False)
        if remote.is_web(path):
            stream, self.size, stamp = remote.download(path)
            if self.size is None:
                return Spool(stream)
            self._stamp = stamp
            stream.close()
        if remote.is_url(path) or stat.S_ISREG(os.stat(path).st_mode):
            return None
        return Spool(open(path, "rb"))

    def _current_stamp(self) -> object:
        """What changes when the content does."""
        if self.spool or self.data is not None:
            return None
        if remote.is_url(self.location):
            return remote.stamp(self.location)
        status = os.stat(self.location)
        return status.st_size, status.st_mtime_ns


class _Raw(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._left = b""
        self._given = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._given

    def readinto(self, buffer: Any) -> int:
        data = self._left or self._read(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size] = data[:size]
        self._left = data[size:]
        self._given += size
        return size


def reader(read: Callable[[int], bytes]) -> BinaryIO:
    """A buffered stream over a `read` function."""
    return io.BufferedReader(_Raw(read), _BUFFER)
