"""The options that only the command line has."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from linfit.errors import UsageError, listed, quoted
from linfit.options.flag import Checked, Flag, as_list, between
from linfit.options.reading import Texts

_FORMATS = ("table", "json", "csv", "markdown", "latex")
_RUN_PANELS = ("iterations", "passes", "time", "paths", "surface")
_RACE_PANELS = (*_RUN_PANELS, "sweep", "profile", "condition", "penalty")
_FIT_PANELS = (
    "fit",
    "coefficients",
    "effects",
    "calibration",
    "residuals",
    "validation",
    "geometry",
    "squares",
    "likelihood",
    "convexity",
    "posterior",
    *_RUN_PANELS,
)


@dataclass(frozen=True, kw_only=True)
class Output(Checked):
    format: Annotated[
        str | None, Flag("Output", "table, json, csv, markdown or latex.", metavar="NAME", choices=_FORMATS)
    ] = None
    digits: Annotated[
        int | None,
        Flag("Output", "Significant digits. Default: 6, or all in CSV.", int, "N", valid=between(1, 17)),
    ] = None
    quiet: Annotated[bool, Flag("Output", "No notes or progress; warnings remain.", bool, short="-q")] = False


@dataclass(frozen=True, kw_only=True)
class PlotOutput(Output):
    plot: Annotated[str | None, Flag("Output", "PNG, SVG or PDF; - draws in the terminal.", metavar="FILE")] = None


@dataclass(frozen=True, kw_only=True)
class RunOutput(PlotOutput):
    """What `fit` and `compare` share."""

    PANELS: ClassVar[tuple[str, ...]]

    trace: Annotated[str | None, Flag("Output", "Write the iterations as CSV.", metavar="FILE")] = None
    report: Annotated[str | None, Flag("Output", "Write one HTML page, with plots.", metavar="FILE")] = None
    animate: Annotated[str | None, Flag("Output", "Play the solver's steps: HTML or GIF.", metavar="FILE")] = None
    panel: Texts = None  # each command describes its own

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unless(self.draws, ["panel"], "--plot or --report")
        for name in self.panels:
            if name not in self.PANELS:
                raise UsageError(f"--panel cannot be {quoted(name)}. Choose from {listed(self.PANELS)}.")

    @property
    def draws(self) -> bool:
        return self.plot is not None or self.report is not None

    @property
    def panels(self) -> list[str]:
        return list(dict.fromkeys(name.strip() for each in as_list(self.panel) for name in each.split(",")))


@dataclass(frozen=True, kw_only=True)
class RaceOutput(RunOutput):
    PANELS = _RACE_PANELS

    panel: Annotated[Texts, Flag("Output", f"Draw: {', '.join(_RACE_PANELS)}.", metavar="NAMES", many=True)] = None
    details: Annotated[bool, Flag("Output", "Add every run's costs and coefficients.", bool)] = False


@dataclass(frozen=True, kw_only=True)
class FitOutput(RunOutput):
    PANELS = _FIT_PANELS

    panel: Annotated[Texts, Flag("Output", f"Draw: {', '.join(_FIT_PANELS)}.", metavar="NAMES", many=True)] = None
    each: Annotated[bool, Flag("Data", "Fit each file alone.", bool)] = False
    save: Annotated[str | None, Flag("Output", "Write the model; - is standard output.", metavar="FILE")] = None
    residuals: Annotated[str | None, Flag("Inference", "Write each row's residual and influence.", metavar="FILE")] = (
        None
    )
    effects: Annotated[str | None, Flag("Output", "Write the absorbed effects as CSV.", metavar="FILE")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(
            ["each"], ["save", "residuals", "effects"], "fit the files one by one, or join them and use --by."
        )


@dataclass(frozen=True, kw_only=True)
class PredictOutput(Output):
    at: Annotated[Texts, Flag("Prediction", "Score points: x=1,2 or x=0..10:2.", metavar="COL=VALUE", many=True)] = None
    no_inputs: Annotated[bool, Flag("Output", "Write only the new columns.", bool)] = False
    output: Annotated[
        str | None, Flag("Output", "Write here, in the format of its ending.", metavar="FILE", short="-o")
    ] = None
    metrics: Annotated[
        str | None, Flag("Output", "Write the errors as JSON; - in place of the rows.", metavar="FILE")
    ] = None
    escape_formulas: Annotated[bool, Flag("Output", "Keep spreadsheets from running cells (default).", bool)] = False
    no_escape_formulas: Annotated[bool, Flag("Output", "Copy every cell as it is.", bool)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["escape_formulas"], ["no_escape_formulas"], "choose one.")


@dataclass(frozen=True, kw_only=True)
class SimulateOutput(Checked):
    output: Annotated[str | None, Flag("Output", "Write here.", metavar="FILE", short="-o")] = None
    quiet: Annotated[bool, Flag("Output", "No notes.", bool, short="-q")] = False
