"""Tell a compressed stream by its first bytes, and unpack it. Also make one."""

import io
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, BinaryIO

import pyarrow as pa

_MAGIC = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}


def compression_of(magic: bytes) -> str | None:
    return next((name for name, pattern in _MAGIC.items() if pattern.match(magic)), None)


def unpacking(raw: BinaryIO, compression: str) -> Callable[[int], bytes]:
    """A `read` function. Python may be built without a codec, so each is imported only when a file needs it."""
    stream: Any
    if compression == "gzip":
        stream = import_module("gzip").open(raw)
    elif compression == "zstd":
        stream = pa.CompressedInputStream(raw, "zstd")
    elif compression == "bz2":
        stream = _Streams(raw, import_module("bz2").BZ2Decompressor, OSError)
    else:
        lzma = import_module("lzma")
        stream = _Streams(raw, lzma.LZMADecompressor, lzma.LZMAError)
    read: Callable[[int], bytes] = stream.read
    return read


def packed(data: bytes, compression: str | None) -> bytes:
    """A whole compressed stream. Several may be written end to end."""
    if compression == "zstd":
        return bytes(pa.compress(data, "zstd"))
    return bytes(import_module("lzma" if compression == "xz" else compression).compress(data)) if compression else data


class _Streams:
    """Compressed streams, end to end. `bz2.open` and `lzma.open` would take a damaged one for the file's end."""

    def __init__(self, raw: BinaryIO, decompressor: Callable[[], Any], damage: type[Exception]) -> None:
        self._raw = raw
        self._new = decompressor
        self._damage = damage
        self._stream = decompressor()

    def read(self, size: int) -> bytes:
        while True:
            packed = b""
            if self._stream.eof:
                packed = self._start_of_next()
                if not packed:
                    return b""
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError("it ends inside a compressed stream")
            try:
                data: bytes = self._stream.decompress(packed, size)
            except self._damage as error:
                raise ValueError(str(error)) from None
            if data:
                return data

    def _start_of_next(self) -> bytes:
        """Zeros may pad a stream."""
        packed: bytes = self._stream.unused_data.lstrip(b"\0")
        while not packed and (more := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
            packed = more.lstrip(b"\0")
        return packed
