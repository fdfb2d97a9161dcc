"""Options that ask for standard errors, tests and checks."""

from dataclasses import dataclass
from typing import Annotated, Literal

from linfit.options.flag import FRACTION, Checked, Flag


@dataclass(frozen=True, kw_only=True)
class InferenceOptions(Checked):
    se: Annotated[
        Literal["classical", "hc0", "hc1", "hc2", "hc3"] | None,
        Flag(
            "Inference",
            "Standard errors: classical, or hc0 to hc3.",
            metavar="KIND",
            choices=("classical", "hc0", "hc1", "hc2", "hc3"),
        ),
    ] = None
    cluster: Annotated[str | None, Flag("Inference", "Cluster errors by this column.", metavar="COL")] = None
    level: Annotated[float, Flag("Inference", "Coverage of intervals.", float, "P", valid=FRACTION)] = 0.95
    anova: Annotated[bool, Flag("Inference", "Type II analysis of variance.", bool)] = False
    diagnostics: Annotated[bool, Flag("Inference", "Check assumptions; find influential rows.", bool)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["se"], ["cluster"], "clustered errors already allow unequal variance.")

    @property
    def sandwich(self) -> bool:
        """Whether the errors come from the rows' scores."""
        return bool(self.given("cluster")) or self.se not in (None, "classical")
