"""Options of `compare`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from linfit.options.fit_options import Settings
from linfit.options.flag import POSITIVE, Flag, between
from linfit.options.reading import Texts

_FINISH_GAP = 1e-6


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Settings):
    each: Annotated[bool, Flag("Data", "Race on each file alone, then rank.", bool)] = False
    repeat: Annotated[
        int, Flag("Solver", "Runs of each solver, on successive seeds.", int, "N", valid=between(1, 10_000))
    ] = 1
    max_seconds: Annotated[float, Flag("Solver", "Time allowed to each run.", float, "X", valid=POSITIVE)] = 3.0
    finish: Annotated[
        float | None,
        Flag("Solver", "Gap at which runs are ranked. Default: --tol, or 1e-6.", float, "GAP", valid=POSITIVE),
    ] = None
    on: Annotated[
        Literal["summary", "rows"],
        Flag("Solver", "Take gradients on the summary or on rows.", metavar="WHAT", choices=("summary", "rows")),
    ] = "summary"
    sweep: Annotated[
        Texts | Mapping[str, str | Sequence[float | str]],
        Flag("Solver", "Try each value of an option: A,B,C or LOW..HIGH.", metavar="KEY=VALUES", many=True),
    ] = None
    suite: Annotated[
        str | os.PathLike[str] | None, Flag("Data", "Race on the problems of a TOML file, then rank.", metavar="FILE")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["suite"], ["each"], "a suite already races each of its problems alone.")
        if self.suite is None:
            self.refuse_unless(self.tuned, ["folds", "fold_column"], "--ridge cv or --lasso cv in a race")

    @property
    def needs_target(self) -> bool:
        return self.suite is None

    @property
    def finish_gap(self) -> float:
        """The finish line. --tol sets it only where that is a gap."""
        tolerance = self.tol if self.stop == "gap" else None
        return self.finish or tolerance or _FINISH_GAP
