"""Check, before any work, where each output goes: its name must suit it, and it may replace only its own kind."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from linfit import limits
from linfit.errors import DataError, UsageError, listed
from linfit.files import identity, local_path
from linfit.reading.compression import compression_of, unpacking

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
_FORMATS = {
    **{f".{name}": name for name in ("csv", "tsv", "json", "parquet", "feather", "html", "png", "svg", "pdf", "gif")},
    ".tab": "tsv",
    ".pq": "parquet",
    ".arrow": "feather",
    ".md": "markdown",
    ".tex": "latex",
    ".htm": "html",
}
_UNWRITTEN = re.compile(
    r"\.(xls[xmb]?|ods|dta|z?sav|por|sas7bdat|xpt|rds|rdata|mat|orc|avro|h(df)?5|np[yz]|pkl|pickle|jsonl|ndjson|xml"
    r"|ya?ml|db|sqlite3?|duckdb|docx?|zip|tar|tgz|7z|lz4|jpe?g)"
)
_ROW_FORMATS = ("csv", "tsv", "json", "parquet", "feather", "markdown", "latex")
TYPED = ("parquet", "feather")


class Destination(NamedTuple):
    """What a file's ending says of it."""

    format: str | None
    compression: str | None

    @classmethod
    def of(cls, path: str) -> "Destination":
        stem, ending = os.path.splitext(path.lower().rstrip("/"))
        compression = _COMPRESSIONS.get(ending)
        ending = os.path.splitext(stem)[1] if compression else ending
        return cls(ending[1:] if _UNWRITTEN.fullmatch(ending) else _FORMATS.get(ending), compression)


class _Kind(NamedTuple):
    noun: str
    formats: tuple[str, ...]
    start: bytes = b""  # a pattern
    column: str = ""  # that every table of this kind has, if it can have several formats


_KINDS = {
    "--save": _Kind("a linfit model", ("json",), rb'\s*\{\s*"format":\s*"linfit-model"'),
    "--trace": _Kind("a trace", ("csv",), rb"solver,iteration,"),
    "--effects": _Kind("a list of effects", ("csv",), rb"(group,)?factor,level,effect\n"),
    "--report": _Kind("a report", ("html",), rb"(?i)\s*<!doctype html"),
    "--plot": _Kind("a picture", ("png", "svg", "pdf"), rb"(?s)\x89PNG|%PDF|<\?xml.{0,300}<svg|<svg"),
    "--animate": _Kind("an animation", ("html", "gif"), rb'GIF89a|<!DOCTYPE html>\n<html .*"linfit-animation"'),
    "--metrics": _Kind("a list of metrics", ("json",), rb'\{\s*"rows": \d+,\s*"rmse":'),
    "-o": _Kind("a simulated problem", ("csv",), rb"(x\d+,)+y\n-?\d\.\d{10}"),
    "--residuals": _Kind("a list of residuals", _ROW_FORMATS, column="cooks_distance"),
    "--output": _Kind("a list of predictions", _ROW_FORMATS, column="prediction"),
}


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str]) -> None:
    """Refuse outputs (by flag) that are inputs or other files, that collide, or that have no folder."""
    paths = [local_path(link) for name in inputs for link in {name, *name.split("::")}]  # fsspec chains URLs by ::
    read = {identity(path) for path in paths} - {None}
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
        if identity(path) in read:
            raise UsageError(f"{flag} {path} would overwrite an input. Choose another file name.")
        if any(Path(real).is_relative_to(folder) for folder in folders):
            raise UsageError(f"{flag} {path} lies inside an input folder. Choose another folder.")
        if os.path.isdir(real):
            raise DataError(f"cannot write {path}: it is a folder. Give {flag} a file name.")
        if not os.path.exists(path) and not os.path.isdir(os.path.dirname(real)):
            raise DataError(f"cannot write {path}: its folder does not exist.")
        if _holds_other(path, _KINDS[flag]):
            raise UsageError(
                f"{flag} {path} would overwrite a file that is not {_KINDS[flag].noun}. "
                "Choose another file name, or delete that file first."
            )
        check_ending(flag, path)


def check_ending(flag: str, path: str) -> None:
    kind = _KINDS[flag]
    named = Destination.of(path)
    packable = kind.column and named.format not in TYPED
    if named.format not in (None, *kind.formats) or (named.compression and not packable):
        endings = [next(ending for ending, name in _FORMATS.items() if name == each) for each in kind.formats]
        more = f", and text may add {listed(_COMPRESSIONS, last='or')}" if kind.column else ""
        raise UsageError(
            f"{flag} cannot write the format that {path} names. It takes {listed(endings, last='or')}{more}."
        )


def _holds_other(path: str, kind: _Kind) -> bool:
    """An empty file holds nothing, and neither does a pipe or a device."""
    if not (os.path.isfile(path) and os.path.getsize(path)):
        return False
    with suppress(Exception), open(path, "rb") as stream:  # what cannot be read is not ours
        start = stream.read(1 << 16)
        stream.seek(0)
        if not kind.column:
            return not re.match(kind.start, start)
        if start.startswith((b"PAR1", b"ARROW1")):
            from pyarrow import ipc, parquet

            return (
                kind.column
                not in (parquet.read_schema(stream) if start[0:1] == b"P" else ipc.open_file(stream).schema).names
            )
        compression = compression_of(start)
        start = (unpacking(stream, compression) if compression else stream.read)(limits.LINE_BYTES)
        return not _heads_rows(start.decode(errors="replace"), kind.column)
    return True


def _heads_rows(text: str, column: str) -> bool:
    """Whether text starts as a table with this column does, in any of the formats that are written."""
    name = column.replace("_", r"\\?_") + r"(\\?_\d+)?"
    starts = (
        rf"(.*[,\t])?{name}([,\t](lower|upper)\w*)*\n",
        rf'\[\n(\]|\{{.*"{name}":)',
        rf"\|.* {name} \|",
        rf"(?s)\\noindent.*\s{name} ",
        rf"(.*\n){{0,3}}.*\b{name}\b.*\n(.*\n)?─",
    )
    return any(re.match(start, text) for start in starts)
