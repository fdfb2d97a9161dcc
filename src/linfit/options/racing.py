"""Options of `compare`."""

from dataclasses import dataclass
from typing import Annotated

from linfit.options.fitting import Settings
from linfit.options.flag import POSITIVE, Flag, between


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Settings):
    each: Annotated[bool, Flag("Data", "Race on each file alone, then rank.", bool)] = False
    repeat: Annotated[
        int, Flag("Solver", "Runs of each solver, on successive seeds.", int, "N", valid=between(1, 10_000))
    ] = 1
    max_seconds: Annotated[float, Flag("Solver", "Time allowed to each run.", float, "X", valid=POSITIVE)] = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unless(self.tuned, ["folds", "fold_column"], "--ridge cv or --lasso cv in a race")
