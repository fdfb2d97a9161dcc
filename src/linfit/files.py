"""Write output files whole or not at all, and never over an input."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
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


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, outputs (by flag) that are inputs, collide or have no folder."""
    paths = [local_path(link) for name in inputs for link in {name, *name.split("::")}]  # fsspec chains URLs by ::
    read = {_identity(path) for path in paths} - {None}
    folders = [os.path.realpath(path) for path in paths if os.path.isdir(path)]
    written: dict[str, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        real = path if path == "-" else os.path.realpath(path)
        if real in written and real != os.devnull:
            raise UsageError(f"{written[real]} and {flag} would both write to {path}. Give each its own file.")
        written[real] = flag
        if path == "-":
            continue
        if _identity(path) in read:
            raise UsageError(f"{flag} {path} would overwrite an input. Choose another file name.")
        if any(Path(real).is_relative_to(folder) for folder in folders):
            raise UsageError(f"{flag} {path} lies inside an input folder. Choose another folder.")
        if os.path.isdir(real):
            raise DataError(f"cannot write {path}: it is a folder. Give {flag} a file name.")
        if not os.path.exists(path) and not os.path.isdir(os.path.dirname(real)):
            raise DataError(f"cannot write {path}: its folder does not exist.")


def _identity(path: str) -> tuple[int, int] | None:
    """What a regular file shares with every link to it. Standard input may be one."""
    try:
        status = os.fstat(0) if path == "-" else os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if S_ISREG(status.st_mode) else None
