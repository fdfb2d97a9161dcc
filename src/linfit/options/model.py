"""Options that say which rows and terms make up the model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from linfit.errors import UsageError
from linfit.options.flag import Checked, Flag
from linfit.options.reading import Texts


@dataclass(frozen=True)
class ModelOptions(Checked):
    target: Annotated[str | None, Flag("Model", "The column to explain.", metavar="COL", short="-t")] = None
    _: KW_ONLY
    features: Annotated[
        Texts, Flag("Model", "Columns that explain it. Default: all others.", str, "COLS", "-x", many=True)
    ] = None
    exclude: Annotated[Texts, Flag("Model", "Columns to leave out.", metavar="COLS", many=True)] = None
    categorical: Annotated[Texts, Flag("Model", "Columns whose values are levels.", metavar="COLS", many=True)] = None
    reference: Annotated[
        Texts | Mapping[str, str], Flag("Model", "A column's baseline level.", metavar="COL=LEVEL", many=True)
    ] = None
    poly: Annotated[
        Texts | Mapping[str, int], Flag("Model", "Powers of a column, up to N.", metavar="COL=N", many=True)
    ] = None
    formula: Annotated[str | None, Flag("Model", "Such as 'log(y) ~ a * b'.", str, "TEXT", "-f")] = None
    weights: Annotated[str | None, Flag("Model", "Column of precision weights.", str, "COL", "-w")] = None
    no_intercept: Annotated[bool, Flag("Model", "Fit through the origin.", bool)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None and self.formula is None:
            raise UsageError("name the column to explain with --target, or give a --formula.")
        self.refuse_together(["formula"], ["features", "poly"], "write the terms in the formula, or drop it.")
