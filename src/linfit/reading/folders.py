"""A table that is stored as a folder of Parquet files, whose subfolders may stand for columns."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from linfit.errors import DataError, without_secrets
from linfit.reading import remote
from linfit.reading.streams import failing

_TRANSACTION_LOGS = {"_delta_log", ".hoodie"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_in(name: str) -> list[str] | None:
    """The data files anywhere under a folder, in order. None if it is no folder."""
    if name == "-" or remote.is_web(name):
        return None
    if remote.is_url(name):
        with failing(name), remote.translated_errors():
            system, folder = remote.file_system(name)
            if not system.isdir(folder):
                return None
            inside = [PurePath(path).relative_to(folder) for path in system.find(folder)]
    elif os.path.isdir(name):
        with failing(name):
            walk = os.walk(name, onerror=_raise, followlinks=True)
            inside = [PurePath(folder, file).relative_to(name) for folder, _, files in walk for file in files]
    else:
        return None
    if any(_TRANSACTION_LOGS.intersection(path.parts) for path in [PurePath(name), *inside]):
        raise _has_a_log(name)
    return [os.path.join(name, path) for path in sorted(inside) if not any(map(_hidden, path.parts))]


def check_no_log(files: Iterable[str]) -> None:
    """Refuse Parquet files that lie within a table with a transaction log, however they were named."""
    folders: dict[tuple[Any, str], None] = {}
    for file in files:
        if not remote.is_web(file):
            system, path = remote.file_system(file) if remote.is_url(file) else (os.path, os.path.realpath(file))
            folders |= {(system, folder.as_posix()): None for folder in PurePath(path).parents[:-1]}
    for system, folder in folders:
        with suppress(OSError), remote.translated_errors():  # a folder higher up may be closed to this user
            if any(system.exists(f"{folder}/{log}") for log in _TRANSACTION_LOGS):
                raise _has_a_log(folder)


def _has_a_log(folder: str) -> DataError:
    return DataError(
        f"{folder} is a Delta or Hudi table: it has a transaction log, so its files may hold deleted rows. "
        "Export the table first."
    )


def shared_depth(names: Sequence[str]) -> int:
    """How many leading folders these paths have in common."""
    levels = zip(*map(_steps, names), strict=False)
    return len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))


def partitions(name: str, depth: int = 0) -> dict[str, str]:
    """The columns that a file's folders stand for, as `year=2024/` does, below the first `depth` of them."""
    pairs = (folder.partition("=") for folder in _steps(name)[depth:-1])
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, sign, value in pairs if key and sign}


def _steps(name: str) -> list[str]:
    return list(PurePath(without_secrets(name) if remote.is_url(name) else os.path.abspath(name)).parts)


def _hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _raise(error: OSError) -> None:
    raise error
