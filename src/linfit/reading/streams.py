"""The bytes of one input: a file, a URL or a pipe, opened as often as needed."""

import glob
import io
import math
import os
import re
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from lzma import LZMAError
from typing import Any, BinaryIO

import pyarrow as pa

from linfit.errors import DataError, UsageError
from linfit.extras import require

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\xfd7zXZ\x00": "lzma",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
}
_BUFFER = 1 << 16


def expand(names: Iterable[str]) -> list[str]:
    """Replace each glob by its matches, in order. A name that exists is never a pattern."""
    found: list[str] = []
    for name in names:
        if os.path.lexists(name) or not re.search(r"[*?\[]", name) or name.startswith("http"):
            found.append(name)
            continue
        if _URL.match(name):
            with failing(name):
                system, pattern = require("fsspec", "dask", "reading a URL").core.url_to_fs(name)
                matches = [system.unstrip_protocol(path) for path in system.glob(pattern)]
        else:
            matches = glob.glob(name, recursive=True)
        if not matches:
            raise DataError(f"no file matches {name}.")
        found += sorted(matches)
    if found.count("-") > 1:
        raise UsageError("standard input (-) can be named only once.")
    return found


@contextmanager
def failing(name: str) -> Iterator[None]:
    """Turn what a library raises on a bad input into one message."""
    try:
        yield
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise DataError(f"{name} is not in that encoding ({reason}). Try another --encoding.") from None
    except (OSError, EOFError, ImportError, ValueError, zlib.error, LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None)
        detail = " ".join(str(error).split()).rstrip(".")
        if reason or isinstance(error, FileNotFoundError | ImportError):
            raise DataError(f"cannot read {name}: {reason or detail}.") from None
        raise DataError(f"cannot read {name}: it may be damaged or cut short ({detail}).") from None


class Origin:
    """Where an input's bytes come from. A pipe is copied as it is read, up to `room` bytes."""

    def __init__(self, name: str, data: bytes | None = None) -> None:
        self.name = "standard input" if name == "-" else name
        self.location = name if _URL.match(name) else os.path.abspath(name)
        self.spool: Spool | None = None
        self.data, self.size = data, None if data is None else len(data)
        with failing(self.name):
            if name == "-":
                if sys.stdin is None or sys.stdin.isatty():
                    raise UsageError("- reads standard input, but nothing is piped in.")
                self.spool = Spool(sys.stdin.buffer)
            elif data is None and not _URL.match(name) and not stat.S_ISREG(os.stat(name).st_mode):
                if os.path.isdir(name):
                    raise DataError(f"{name} is a folder. Name its files, as in {os.path.join(name, '*.csv')}.")
                self.spool = Spool(open(name, "rb"))  # noqa: SIM115
            with self.raw() as stream:
                self.magic = stream.read(10)
                self.size = self.size if self.spool else stream.seek(0, 2)
        self.compression = next((k for magic, k in _COMPRESSIONS.items() if re.match(magic, self.magic)), None)
        self._stamp = self._modified()

    def raw(self) -> BinaryIO:
        if self.spool is not None:
            return reader(self.spool.replay())
        if self.data is not None:
            return io.BytesIO(self.data)
        if _URL.match(self.location):
            stream: BinaryIO = require("fsspec", "dask", "reading a URL").open(self.location, "rb").open()
            return stream
        return open(self.location, "rb")

    def seekable(self) -> BinaryIO:
        """For formats that are read from their end."""
        return io.BytesIO(self.raw().read()) if self.spool else self.raw()

    @contextmanager
    def text(self, encoding: str | None, translate: bool) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The text as UTF-8, and the raw stream under it. `translate` turns every line end into LF."""
        with failing(self.name), ExitStack() as stack:
            stream = raw = stack.enter_context(self.raw())
            if self.compression == "zstd":
                stream = reader(pa.CompressedInputStream(raw, "zstd").read)
            elif self.compression:
                stream = stack.enter_context(import_module(self.compression).open(raw))
            if encoding or translate:
                errors = "strict" if encoding else "surrogateescape"  # reported later, with their line
                text = io.TextIOWrapper(stream, encoding or "utf-8", errors, None if translate else "")
                stream = reader(lambda size: text.read(max(size // 4, 1)).encode("utf-8", errors))
            yield stream, raw

    def check_unchanged(self) -> None:
        if self._modified() != self._stamp:
            raise DataError(f"{self.name} changed while it was being read. Run again once it is complete.")

    def _modified(self) -> tuple[int, int] | None:
        if self.spool or self.data is not None or not os.path.isfile(self.location):
            return None
        status = os.stat(self.location)
        return status.st_size, status.st_mtime_ns


class Spool:
    """A pipe with a copy of what has been read from it, in a temporary file that has no name."""

    def __init__(self, pipe: BinaryIO) -> None:
        self.room: float = math.inf
        self.whole = True
        self._pipe, self._copied = pipe, 0
        self._copy = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115

    def replay(self) -> Callable[[int], bytes]:
        """A `read` function that starts from the first byte."""
        position = 0
        assert self.whole, "a pipe that was not kept cannot be read again"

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

    def close(self) -> None:
        self._copy.close()

    def _keep(self, data: bytes) -> None:
        self.whole = self.whole and (not data or self._copied + len(data) <= self.room)
        if self.whole:
            try:
                self._copy.seek(self._copied)
                self._copied += self._copy.write(data)
                self._copy.flush()
            except OSError as error:
                raise DataError(
                    f"cannot keep a copy of the pipe in {tempfile.gettempdir()}: {error.strerror}. "
                    "Pass a file instead, or set TMPDIR to a folder with more room."
                ) from None


class _Raw(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._left, self._given = read, b"", 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._given

    def readinto(self, buffer: Any) -> int:
        data = self._left or self._read(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._left = data[:size], data[size:]
        self._given += size
        return size


def reader(read: Callable[[int], bytes]) -> BinaryIO:
    """A buffered stream over a `read` function."""
    return io.BufferedReader(_Raw(read), _BUFFER)
