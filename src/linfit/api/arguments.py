"""What the API's functions share: their data, their keywords and their warnings."""

import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from linfit.errors import LinfitWarning, Note, UsageError, quoted, suggestion
from linfit.options.flag import flags_of
from linfit.reading.arrays import whole
from linfit.reading.streams import expand
from linfit.reading.typed.arrow_columns import decoded

if TYPE_CHECKING:
    import pandas as pd

Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Path | pd.DataFrame | Sequence[Path | pd.DataFrame]"


class UnknownKeyword(UsageError, TypeError):
    """Also the TypeError that Python raises for a keyword that a function lacks."""


def check_keywords(options: Any, keywords: Iterable[str]) -> None:
    known = flags_of(options)
    for name in keywords:
        if name not in known:
            raise UnknownKeyword(f"there is no option {quoted(name)}. {suggestion(name, known)}")


def inputs_of(data: "Data | None") -> list[Any]:
    found: list[Any] = []
    for each in data if isinstance(data, list | tuple) else [data]:
        if isinstance(each, str | os.PathLike):
            found += expand([os.fspath(each)])
        elif hasattr(each, "iloc") and hasattr(each, "columns"):
            found.append(each)
        elif hasattr(each, "__arrow_c_stream__"):
            found.append(as_pandas(each))
        else:
            raise UsageError(f"data must be paths or DataFrames, not {type(each).__name__}.")
    if not found:
        raise UsageError("no data was given.")
    return found


def as_pandas(table: Any) -> "pd.DataFrame":
    """A table of polars, Arrow or their like. The levels of a dictionary that declares no order are sorted."""
    found = pa.table(table)
    for place, column in enumerate(found.columns):
        if pa.types.is_dictionary(column.type):
            values = pa.chunked_array(map(decoded, column.chunks)) if column.num_chunks else pa.nulls(0)
            order = (
                decoded(column.chunk(0).dictionary)
                if column.type.ordered and column.num_chunks
                else pc.unique(values).drop_null().sort()
            )
            codes = whole(pc.index_in(values, order))
            found = found.set_column(place, found.field(place).name, pa.DictionaryArray.from_arrays(codes, order))
    frame: pd.DataFrame = found.to_pandas()
    return frame


def file_name(path: Path) -> str:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"a model file is named by a path, not {type(path).__name__}.")
    return os.fspath(path)


def warn(notes: Iterable[Note]) -> None:
    """Each warning points at the line that called linfit."""
    depth = 1
    while sys._getframe(depth - 1).f_globals.get("__package__") == __package__:
        depth += 1
    for note in notes:
        if note.is_warning:
            warnings.warn(note.text, LinfitWarning, stacklevel=depth)
