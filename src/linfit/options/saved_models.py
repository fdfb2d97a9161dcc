"""Options of the commands that read saved models: `predict` and `table`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from linfit.options.flag import FRACTION, Checked, Flag, between
from linfit.options.reading import Reading, Texts


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Reading):
    interval: Annotated[
        Literal["confidence", "prediction"] | None,
        Flag(
            "Prediction",
            "Add lower and upper: confidence (of the mean) or prediction (of a new row).",
            metavar="KIND",
            choices=("confidence", "prediction"),
        ),
    ] = None
    level: Annotated[
        float | None,
        Flag("Prediction", "Coverage of the interval. Default: the fit's.", float, "P", valid=FRACTION),
    ] = None
    where: Annotated[Texts, Flag("Prediction", "Score only these rows: 'year >= 2000'.", metavar="COND", many=True)] = (
        None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unless(self.interval, ["level"], "--interval")


@dataclass(frozen=True, kw_only=True)
class TableOptions(Checked):
    keep: Annotated[
        Texts, Flag("Output", "Show only these terms or columns, in this order.", metavar="TERMS", many=True)
    ] = None
    stars: Annotated[bool, Flag("Output", "Mark p-values below 0.05, 0.01 and 0.001.", bool)] = False
    label: Annotated[
        Texts, Flag("Output", "Rename a term, a column, the target or a model.", metavar="OLD=NEW", many=True)
    ] = None
    decimals: Annotated[int | None, Flag("Output", "Digits after the point.", int, "N", valid=between(0, 17))] = None
    ratios: Annotated[bool, Flag("Output", "Show exp(coefficient), with its interval.", bool)] = False
