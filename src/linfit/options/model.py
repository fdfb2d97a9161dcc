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
    weights: Annotated[str | None, Flag("Model", "Precision weights: a column, or 'I(1/x^2)'.", str, "COL", "-w")] = (
        None
    )
    no_intercept: Annotated[bool, Flag("Model", "Fit through the origin.", bool)] = False
    where: Annotated[Texts, Flag("Model", "Keep these rows: 'year >= 2000'.", metavar="COND", many=True)] = None
    absorb: Annotated[Texts, Flag("Model", "Fixed effects, not listed as terms.", metavar="COLS", many=True)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None and self.formula is None and self.needs_target:
            raise UsageError("name the column to explain with --target, or give a --formula.")
        self.refuse_empty_lists("absorb")
        self.refuse_together(["formula"], ["features", "poly"], "write the terms in the formula, or drop it.")

    @property
    def needs_target(self) -> bool:
        """False where a suite names each problem's own."""
        return True
