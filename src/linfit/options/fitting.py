"""Options that state a regression problem and how to solve it, with the pairings that are refused."""

from dataclasses import dataclass
from typing import Annotated, Literal

from linfit.errors import UsageError
from linfit.options.flag import FRACTION, Flag
from linfit.options.model import ModelOptions
from linfit.options.objective import CONSTRAINTS, PENALTIES, ObjectiveOptions
from linfit.options.reading import Reading
from linfit.options.solving import SolverOptions

_SANDWICH = ("se", "cluster")
_LEAST_SQUARES_ONLY = (*_SANDWICH, "anova", "diagnostics")


@dataclass(frozen=True)
class Settings(SolverOptions, ObjectiveOptions, ModelOptions, Reading):
    """What `fit` and `compare` share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["loss"], ["textbook"], "use either --loss squared with it, or this loss without it.")
        if self.stop == "gradient" and self.loss in ("absolute", "quantile"):
            raise UsageError(f"{self.loss} loss has no gradient at its minimum. Use --stop gap, step or loss.")


@dataclass(frozen=True, kw_only=True)
class FitOptions(Settings):
    by: Annotated[str | None, Flag("Model", "One fit for each value of this column.", metavar="COL")] = None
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
        penalised = [name for name in PENALTIES if self.strength(name)]
        self.refuse_together(
            [*_LEAST_SQUARES_ONLY, "level"],
            penalised,
            "a penalised fit has no valid errors or tests. For intervals under shrinkage, use --bayes.",
        )
        self.refuse_together(
            _LEAST_SQUARES_ONLY,
            ["bayes", "loss", *CONSTRAINTS],
            "it is defined for plain least squares. Drop one of the two.",
        )
