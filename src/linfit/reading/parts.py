"""Open each input, or each file of a folder, as the kind of part that its first bytes show."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from linfit.errors import DataError, UsageError, listed, note, without_secrets
from linfit.files import identity, local_path
from linfit.options.reading import Reading
from linfit.reading import remote
from linfit.reading.column import matches
from linfit.reading.streams import Origin, failing
from linfit.reading.table import Part
from linfit.reading.text.part import TextPart

_PARQUET = re.compile(rb"PAR1\x15")
_FEATHER = re.compile(rb"ARROW1\0\0")
_OLD_FEATHER = re.compile(rb"FEA1\0")
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_STATISTICAL = {  # by the names of pyreadstat's readers
    "dta": rb"<stata_dta>|[\x66-\x73][\0-\x02]\x01\0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "xport": rb"HEADER RECORD\*{7}LIB(RARY|V8)",
    "sav": rb"\$FL[23]@",
    "por": rb".{40}ASCII SPSS PORT FILE",
}
_MAY_BE_LIBSVM = re.compile(rb"(\xef\xbb\xbf)?\s*[-+.\d#]")
# Comments and rows with no features, and then a target with its first pair.
_LIBSVM = re.compile(
    rb"(\xef\xbb\xbf)?(#[^\r\n]*+|[-+.\deE]*+[ \t]*+[\r\n])*+ *[-+.\deE]++[ \t]++(qid:\d+ +)?\d+:[-+.\deE]++(\s|$)"
)
_LIBSVM_HEAD = 64 << 10
_SKIPPING = ("skip_rows", "skip_after_header", "skip_footer", "no_header", "header")
Opened = tuple[Part, Collection[str]]  # a part, and the options of `Reading.LAYOUT` that it heeds
_TRANSACTION_LOGS = {"_delta_log", ".hoodie"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_parts(inputs: list[Any], reading: Reading, hints: Collection[str], as_is: Collection[str]) -> list[Part]:
    """Each input is a path, `-`, a URL, an `Origin` or a DataFrame."""
    inputs = [local_path(each) if isinstance(each, str) else each for each in inputs]
    depth = shared_depth([each for each in inputs if isinstance(each, str)])
    found = [each for given in inputs for each in (_origins(given) if isinstance(given, str | Origin) else [given])]
    origins = [each for each in found if isinstance(each, Origin)]
    check_no_log(origin.location for origin in origins if _PARQUET.match(origin.magic) and not origin.spool)
    repeats = _repeats(origins)
    sparse = _open_libsvm([each for each in origins if each not in repeats], reading, hints)
    opened: list[Opened] = []
    for each in found:
        if not isinstance(each, Origin):
            from linfit.reading.typed.frame import FramePart

            opened.append((FramePart("the DataFrame", each, reading), ()))
        elif each in sparse:
            opened.append((sparse[each], ()))
        elif each not in repeats:
            opened.append(_open(each, reading, hints, as_is, depth))
    if repeats:
        names = listed(dict.fromkeys(origin.name for origin in repeats))
        opened[0][0].notes.append(note(f"read each file once, though it was named again: {names}."))
    heeded = {option for _, options in opened for option in options}
    unheeded = [option for option in Reading.LAYOUT if option not in heeded and getattr(reading, option) is not None]
    if unheeded and (idle := reading.given(*unheeded)):
        raise UsageError(f"{idle[0]} does not apply to the format of {opened[0][0].name}. Drop it.")
    return [part for part, _ in opened]


def _repeats(origins: list[Origin]) -> list[Origin]:
    """Those that were named before. A link to another input may be a slip, or may stand for equal rows."""
    locations = set()
    files: dict[tuple[int, int], Origin] = {}
    repeats = []
    for origin in origins:
        if origin.data is None and origin.location in locations:
            repeats.append(origin)
        elif (file := identity(origin.location)) and (first := files.setdefault(file, origin)) is not origin:
            raise DataError(f"{origin.name} is a link to the same file as {first.name}. Name one of them, or copy it.")
        locations.add(origin.location)
    return repeats


def _origins(given: str | Origin) -> Iterator[Origin]:
    """The input itself, or the files of a folder."""
    if isinstance(given, Origin):
        yield given
        return
    files = files_in(given)
    if files is None:
        yield Origin(given)
        return
    if not files:
        raise DataError(f"{given} is a folder with no data files.")
    for origin in map(Origin, files):
        if not _PARQUET.match(origin.magic):
            pattern = os.path.join(os.path.dirname(origin.name), "*" + os.path.splitext(origin.name)[1])
            raise DataError(
                f"{given} is a folder, and {origin.name} in it is not Parquet. "
                f"Name the files to read, as in {shlex.quote(pattern)}."
            )
        yield origin


def _open(origin: Origin, reading: Reading, hints: Collection[str], as_is: Collection[str], depth: int) -> Opened:
    """Each format's module loads only when a file has that format."""
    magic = origin.magic
    if _PARQUET.match(magic):
        from linfit.reading.typed.arrow_files import ParquetPart

        return ParquetPart(origin, reading, _partitions(origin, hints, depth)), ()
    if _FEATHER.match(magic):
        from linfit.reading.typed.arrow_files import FeatherPart

        return FeatherPart(origin, reading), ()
    if _WORKBOOK.match(magic):
        return _open_workbook(origin, reading, hints), (*_SKIPPING, "sheet")
    if _OLD_FEATHER.match(magic):
        from linfit.reading.typed.frame import open_old_feather

        return open_old_feather(origin, reading), ()
    if form := next((form for form, start in _STATISTICAL.items() if re.match(start, magic, re.DOTALL)), None):
        from linfit.reading.typed.statistical_files import StatisticalPart

        return StatisticalPart(origin, reading, form, as_is), ("encoding",)
    return TextPart(origin, reading, hints), (*_SKIPPING, "delimiter", "encoding")


def _open_libsvm(origins: list[Origin], reading: Reading, hints: Collection[str]) -> dict[Origin, Part]:
    """Those that start as LIBSVM files do, unless the options describe delimited text."""
    found = [] if reading.given("delimiter", "encoding", "no_header", "header") else list(filter(_is_libsvm, origins))
    if not found:
        return {}
    from linfit.reading.typed.libsvm import open_libsvm

    return dict(zip(found, open_libsvm(found, reading, hints), strict=True))


def _is_libsvm(origin: Origin) -> bool:
    if not (origin.compression or _MAY_BE_LIBSVM.match(origin.magic)):
        return False
    with origin.text(None, translate=False) as (stream, _):
        return bool(_LIBSVM.match(stream.read(_LIBSVM_HEAD)))


def _partitions(origin: Origin, hints: Collection[str], depth: int) -> Mapping[str, str]:
    """A folder such as `year=2024` that lies above all the inputs is a column only if the user asks for it."""
    below = partitions(origin.location, depth)
    return {key: value for key, value in partitions(origin.location).items() if key in below or matches(key, hints)}


def _open_workbook(origin: Origin, reading: Reading, hints: Collection[str]) -> Part:
    from linfit.reading.typed.workbook import sheet_as_csv

    decimal = reading.decimal_mark or "."  # for numbers that are stored as text
    text, notes = sheet_as_csv(origin, reading.sheet, decimal)
    part = TextPart(text, replace(reading, delimiter=",", decimal=decimal, encoding=None), hints, sheet=True)
    part.notes += notes
    return part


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
