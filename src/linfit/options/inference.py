"""Options that ask for standard errors, tests and checks."""

from dataclasses import dataclass
from typing import Annotated, Literal

from linfit.options.flag import FRACTION, Checked, Flag, between
from linfit.options.reading import Texts


@dataclass(frozen=True, kw_only=True)
class InferenceOptions(Checked):
    se: Annotated[
        Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"] | None,
        Flag(
            "Inference",
            "Standard errors: classical, hc0 to hc3, or hac.",
            metavar="KIND",
            choices=("classical", "hc0", "hc1", "hc2", "hc3", "hac"),
        ),
    ] = None
    lags: Annotated[
        int | None, Flag("Inference", "For --se hac. Default: by the rows.", int, "N", valid=between(0, 100_000))
    ] = None
    time: Annotated[str | None, Flag("Inference", "For --se hac: the order of the rows.", metavar="COL")] = None
    unit: Annotated[str | None, Flag("Inference", "For --se hac: one series for each value.", metavar="COL")] = None
    cluster: Annotated[Texts, Flag("Inference", "Cluster errors by one or two columns.", metavar="COLS", many=True)] = (
        None
    )
    level: Annotated[float, Flag("Inference", "Coverage of intervals.", float, "P", valid=FRACTION)] = 0.95
    anova: Annotated[bool, Flag("Inference", "Type II analysis of variance.", bool)] = False
    diagnostics: Annotated[bool, Flag("Inference", "Check assumptions; find influential rows.", bool)] = False
    test: Annotated[Texts, Flag("Inference", "A Wald test: 'a = 0, b = 0'.", metavar="TEXT", many=True)] = None
    means: Annotated[Texts, Flag("Inference", "Marginal means and Tukey's pairs.", metavar="FACTOR", many=True)] = None
    holdout: Annotated[
        Texts, Flag("Inference", "Fit without these rows, then score them.", metavar="COND", many=True)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["se"], ["cluster"], "clustered errors already allow unequal variance.")
        self.refuse_unless(self.se == "hac", ["lags", "time", "unit"], "--se hac")
        self.refuse_unless(self.time, ["unit"], "--time")
        self.refuse_empty_lists("cluster", "means")

    @property
    def sandwich(self) -> bool:
        """Whether the errors come from the rows' scores."""
        return bool(self.given("cluster")) or self.se not in (None, "classical")
