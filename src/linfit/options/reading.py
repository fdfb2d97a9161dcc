"""Options that say how files are read and how much of the machine reads them."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from linfit.errors import UsageError, quoted
from linfit.options.flag import NOT_NEGATIVE, Checked, Flag, between

Texts = str | Sequence[str] | None
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True, kw_only=True)
class Reading(Checked):
    LAYOUT: ClassVar = (
        "delimiter",
        "encoding",
        "skip_rows",
        "skip_after_header",
        "skip_footer",
        "no_header",
        "header",
        "sheet",
    )
    """The options that say where a file's table lies, and so apply to some formats only."""

    delimiter: Annotated[
        str | None, Flag("Data", "Field separator, or tab or space. Found if not given.", metavar="CHAR")
    ] = None
    decimal: Annotated[
        str | None, Flag("Data", "Decimal mark: a point or a comma.", metavar="CHAR", choices=(".", ","))
    ] = None
    thousands: Annotated[str | None, Flag("Data", "Mark between groups of digits.", metavar="CHAR")] = None
    encoding: Annotated[
        str | None, Flag("Data", "Text encoding, if not UTF-8: cp1252, utf-16, ...", metavar="NAME")
    ] = None
    skip_rows: Annotated[
        int | None, Flag("Data", "Lines above the header. Found if not given.", int, "N", valid=NOT_NEGATIVE)
    ] = None
    skip_after_header: Annotated[
        int | None, Flag("Data", "Lines of units or descriptions under the header.", int, "N", valid=NOT_NEGATIVE)
    ] = None
    skip_footer: Annotated[
        int | None, Flag("Data", "Lines below the table. Notes are found if not given.", int, "N", valid=NOT_NEGATIVE)
    ] = None
    no_header: Annotated[bool, Flag("Data", "The first row is data; columns are 1, 2, ...", bool)] = False
    header: Annotated[bool, Flag("Data", "The first row is names, though it holds numbers.", bool)] = False
    sheet: Annotated[str | None, Flag("Data", "Worksheet, by name or number.", metavar="NAME")] = None
    date_format: Annotated[str | None, Flag("Data", "How dates are written: %d/%m/%Y.", metavar="FORMAT")] = None
    loose_numbers: Annotated[
        Texts, Flag("Data", "Take the number in each cell, as in 4.96 p or 12 kg.", metavar="COLS", many=True)
    ] = None
    na: Annotated[
        Texts | Mapping[str, str],
        Flag("Data", "A marker of missing values: -999, or age=99.", metavar="TEXT", many=True),
    ] = None
    not_na: Annotated[
        Texts | Mapping[str, str], Flag("Data", "Keep NA as a level: NA, or region=NA.", metavar="TEXT", many=True)
    ] = None
    as_is: Annotated[
        Texts, Flag("Data", "Take these columns as written, and suspect nothing.", metavar="COLS", many=True)
    ] = None
    ignore_case: Annotated[
        Texts, Flag("Data", "Join levels that differ only in letter case.", metavar="COLS", many=True)
    ] = None
    missing: Annotated[
        Literal["drop", "error"],
        Flag("Data", "Rows with missing values: drop or error.", metavar="RULE", choices=("drop", "error")),
    ] = "drop"
    jobs: Annotated[
        int | None,
        Flag("Scale", "Reading threads. Default: cores, up to 8.", int, "N", valid=between(1, 1024)),
    ] = None
    scheduler: Annotated[
        str | None, Flag("Scale", "Read on a Dask cluster: its address, or local.", metavar="ADDRESS")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["skip_after_header"], ["no_header"], "use --skip-rows for lines above the data.")
        self.refuse_together(["header"], ["no_header"], "the first row is either names or data.")
        separator = self.separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise UsageError(f"--delimiter takes one ASCII character, tab or space, not {quoted(separator)}.")
        mark = self.thousands
        if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in ("+", "-", self.decimal)):
            raise UsageError("--thousands takes one mark that differs from the decimal mark, such as ','.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise UsageError(
                    f"--encoding {self.encoding} is unknown. Common ones are cp1252, latin-1 and utf-16."
                ) from None

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    @property
    def separator(self) -> str | None:
        return self.delimiter and _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
