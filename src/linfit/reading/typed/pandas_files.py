"""Stata, SAS and old Feather files, which pandas reads whole."""

import warnings
from collections.abc import Callable
from typing import Any, BinaryIO, Literal

import pandas as pd

from linfit.errors import DataError, LinfitError, listed, quoted
from linfit.notes import note, warning
from linfit.options.reading import Reading
from linfit.reading.streams import Origin, failing
from linfit.reading.typed.frame import FramePart

_TRANSPORT_ZERO = 16.0**-65  # what pandas makes of a zero in IBM's floating point


def open_stata(origin: Origin, reading: Reading) -> FramePart:
    """A column whose every value has a label is levels. Any other keeps its numbers."""
    frame = _read(origin, lambda stream: pd.read_stata(stream, convert_categoricals=False))
    notes = []
    try:
        labelled = _read(origin, pd.read_stata).select_dtypes("category")
    except DataError:
        labelled = pd.DataFrame()
        notes.append(warning("its value labels repeat, so it was read without them. Name factors in --categorical."))
    whole = [name for name in labelled if all(isinstance(each, str) for each in labelled[name].cat.categories)]
    if partly := [str(name) for name in labelled if name not in whole]:
        names = listed(map(quoted, partly))
        notes.append(note(f"read {names} as numbers, since only some values have labels. --na drops a code."))
    frame[whole] = labelled[whole]
    part = FramePart(origin.name, frame, reading, indexed=_starts_with_index(frame))
    part.notes = [each.about(origin.name) for each in notes]
    return part


def open_sas(origin: Origin, reading: Reading, form: Literal["sas7bdat", "xport"]) -> FramePart:
    """Only the newer form names its own encoding."""
    encoding = reading.encoding or ("infer" if form == "sas7bdat" else "utf-8")
    frame = _read(origin, lambda stream: pd.read_sas(stream, format=form, encoding=encoding))
    return FramePart(origin.name, frame.replace(_TRANSPORT_ZERO, 0.0) if form == "xport" else frame, reading)


def open_old_feather(origin: Origin, reading: Reading) -> FramePart:
    return FramePart(origin.name, _read(origin, pd.read_feather), reading)


def _starts_with_index(frame: Any) -> bool:
    """By default, pandas writes its row numbers into a Stata file as a first column of this name."""
    return list(frame.columns[:1]) == ["index"] and frame["index"].dtype.kind == "i" and frame["index"].is_unique


def _read(origin: Origin, read: Callable[[BinaryIO], Any]) -> Any:
    with failing(origin.name), origin.seekable() as stream, warnings.catch_warnings(action="ignore"):
        try:
            return read(stream)
        except (LinfitError, OSError, ValueError):
            raise
        except Exception as error:  # on a damaged file, these readers fail in any way
            unknown_encoding = type(error) is LookupError
            raise (UnicodeError if unknown_encoding else ValueError)(error) from None
