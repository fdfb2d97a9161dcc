"""Write output files whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO
from urllib.parse import unquote

from linfit.errors import DataError, UsageError

_FILE_URL = re.compile(r"(?:file|local):(?://(?:localhost(?=/))?|(?=/))(.+)", re.IGNORECASE | re.DOTALL)
_drafts: set[Path] = set()  # those being written


def local_path(name: str) -> str:
    """The path that a file:// URL stands for. Any other name stays as it is."""
    url = _FILE_URL.fullmatch(name)
    if url is None:
        return name
    path = os.path.expanduser(url[1])
    return path if os.path.lexists(path) else unquote(path)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` once it is complete. `-` is standard output."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(os.path.realpath(path))
    draft = _draft_of(target)
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be renamed over
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        _remove(draft)


@contextmanager
def filling(path: str) -> Iterator[str]:
    """Make a draft folder that becomes `path`, which must be new or empty, once it is complete."""
    target = Path(os.path.realpath(path))
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{path} exists already. Name a new or empty folder.")
    draft = _draft_of(target)
    try:
        draft.mkdir()
        yield str(draft)
        for left in draft.glob(".linfit-*"):  # by a worker that was killed
            left.unlink()
        os.replace(draft, target)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        _remove(draft)


def remove_drafts() -> None:
    """For a process that must end at once, without unwinding."""
    for draft in list(_drafts):
        _remove(draft)


def _draft_of(target: Path) -> Path:
    draft = target.with_name(f".linfit-{os.urandom(6).hex()}.tmp")
    _drafts.add(draft)
    return draft


def _remove(draft: Path) -> None:
    """A file or a folder, if it is still there."""
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)


def identity(path: str) -> tuple[int, int] | None:
    """What a regular file shares with every link to it. Standard input may be one."""
    try:
        status = os.fstat(0) if path == "-" else os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if S_ISREG(status.st_mode) else None
