"""Read URLs through fsspec."""

import errno
import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

from linfit.errors import LinfitError
from linfit.extras import require

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_WEB = re.compile(r"https?://")
_PLAINER = {
    "TooManyRedirects": "the server redirects it in a circle",
    "ClientPayloadError": "the server broke off, or sent damaged data",
}
_VERSION_KEY = re.compile(r"(?i)^size$|etag|mtime|modif|generation|^created$")  # in a file system's description
_SILENCE = logging.NullHandler()
_STAMP_BYTES = 1 << 16  # that are compared, if a server names no version
_SILENT_SECONDS = 60  # how long a server may send nothing


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def is_web(name: str) -> bool:
    return bool(_WEB.match(name))


def file_system(url: str) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path within it."""
    found: tuple[Any, str] = require("fsspec", "dask", "reading a URL").core.url_to_fs(url)
    return found


def open_url(url: str, size: int | None = None) -> BinaryIO:
    """A stream that can seek. A web address needs its `size`, from `download`."""
    with translated_errors():
        if is_web(url):
            file = _web(url).open(url, size=size)
        else:
            system, path = file_system(url)
            file = system.open(path)
    return io.BufferedReader(_RemoteFile(file))


def download(url: str) -> tuple[BinaryIO, int | None, object]:
    """A web address as a stream that cannot seek. Also its size, if the server will send any range, and its stamp."""
    answers: list[Any] = []
    with translated_errors():  # with no size, fsspec would ask for it first
        file = _web(url, Range="bytes=0-").open(url, block_size=0, size=1, trace_request_ctx=answers.append)
    stream = io.BufferedReader(_RemoteFile(file))
    headers = answers[-1]
    sent = re.fullmatch(r"bytes 0-\d+/(\d+)", headers.get("Content-Range", ""))
    size = int(sent[1]) if sent and "Content-Encoding" not in headers else None
    version = headers.get("ETag") or headers.get("Last-Modified")
    return stream, size, size and (size, version or stream.read(_STAMP_BYTES))


def stamp(url: str) -> object:
    """What changes when the file at a URL does."""
    if is_web(url):
        stream, _, found = download(url)
        stream.close()
        return found
    with translated_errors():
        system, path = file_system(url)
        system.invalidate_cache()
        described = system.info(path)
    return {key: value for key, value in described.items() if _VERSION_KEY.search(key)}


@contextmanager
def translated_errors() -> Iterator[None]:
    """Each protocol's library raises errors of its own. Make them all OSError."""
    try:
        yield
    except LinfitError:
        raise
    except FileNotFoundError:
        raise OSError(errno.ENOENT, "there is nothing at that address") from None
    except Exception as error:
        status = getattr(error, "status", None)
        reason = f"the server answered {status} {getattr(error, 'message', '')}" if status else str(error)
        reason = _PLAINER.get(type(error).__name__, reason)
        raise OSError(errno.EIO, " ".join(reason.split()).rstrip(".") or "the server did not answer") from None


def _web(url: str, **headers: str) -> Any:
    aiohttp = require("aiohttp", "dask", "reading a URL")
    for name in ("asyncio", "aiohttp"):  # with no handler, they would print the stack of each fault that they raise
        logging.getLogger(name).addHandler(_SILENCE)
    return require("fsspec", "dask", "reading a URL").filesystem(
        "http",
        raise_for_status=True,  # which also releases the connection
        encoded="%" in url,  # a signed address must arrive as it is written
        headers={"Accept-Encoding": "identity", **headers},
        client_kwargs={
            "timeout": aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS),
            "trust_env": True,
            "trace_configs": [_header_listener()],
        },
    )


@cache
def _header_listener() -> Any:
    """Hands the headers of a request's answer to the function that is its `trace_request_ctx`."""

    async def on_answer(session: object, context: Any, request: Any) -> None:
        if context.trace_request_ctx:
            context.trace_request_ctx(request.response.headers)

    listener = require("aiohttp", "dask", "reading a URL").TraceConfig()
    listener.on_request_end.append(on_answer)
    return listener


class _RemoteFile(io.RawIOBase):
    """An fsspec file as a standard raw stream."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with translated_errors():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
