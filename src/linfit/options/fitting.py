"""Options that state a regression problem and how to solve it, with the pairings that are refused."""

from dataclasses import dataclass
from typing import Annotated

from linfit.errors import UsageError
from linfit.options.flag import Flag, between
from linfit.options.inference import InferenceOptions
from linfit.options.model import ModelOptions
from linfit.options.objective import CONSTRAINTS, KINKED, PENALTIES, ObjectiveOptions
from linfit.options.reading import Reading
from linfit.options.solving import SolverOptions

_SANDWICH = ("se", "cluster")
_LEAST_SQUARES_ONLY = (*_SANDWICH, "anova", "diagnostics")


@dataclass(frozen=True)
class Settings(SolverOptions, ObjectiveOptions, ModelOptions, Reading):
    """What `fit` and `compare` share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(
            ["loss"] if self.robust else [], ["textbook"], "use either --loss squared with it, or this loss without it."
        )
        if self.stop == "gradient" and self.loss in KINKED:
            raise UsageError(f"{self.loss} loss has no gradient at its minimum. Use --stop gap, step or loss.")


@dataclass(frozen=True, kw_only=True)
class FitOptions(InferenceOptions, Settings):
    by: Annotated[str | None, Flag("Model", "One fit for each value of this column.", metavar="COL")] = None
    show_steps: Annotated[
        int | None, Flag("Solver", "Show the matrices and the first N iterations.", int, "N", valid=between(0, 10_000))
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        penalised = [name for name in PENALTIES if self.strength(name)]
        self.refuse_together(
            [*_LEAST_SQUARES_ONLY, "level", "test", "means"],
            penalised,
            "a penalised fit has no valid errors or tests. For intervals under shrinkage, use --bayes.",
        )
        self.refuse_together(
            _LEAST_SQUARES_ONLY,
            ["bayes", *(["loss"] if self.robust else []), *CONSTRAINTS],
            "it is defined for plain least squares. Drop one of the two.",
        )
        self.refuse_together(["diagnostics"], ["loss"], "its checks are for least squares. See --residuals and --plot.")
        self.refuse_together(["test", "means"], ["bayes"], "a posterior has intervals, but no tests.")
